/* The verbs of the command. Each runs in a scope, gets the arguments after its name, and returns the exit status. */
#pragma once

int verb_run(int count, char **arguments);
int verb_chat(int count, char **arguments);
int verb_embed(int count, char **arguments);
int verb_classify(int count, char **arguments);
int verb_finetune(int count, char **arguments);
int verb_eval(int count, char **arguments);
int verb_bench(int count, char **arguments);
int verb_convert(int count, char **arguments);
int verb_inspect(int count, char **arguments);
int verb_check(int count, char **arguments);
int verb_devices(int count, char **arguments);
