"""The shell lines that cannot run, each kind with its reason, and the hidden context of the samples that need one.

A sample is named by its page and the anchor of its section, with ~2 for the section's second. One that is not listed
runs as it stands, among the files of stage.py.
"""

from .runner import Context, Excuse

EXCUSES = [
    Excuse(
        r"\./dev ([\w-]+).*",
        "It builds, installs or downloads, and most are steps of CI. The command must exist.",
        r'"$CHECKOUT/dev" help | grep "^  \1 "',
    ),
    Excuse(r"cmake -B build && .*--install.*", "It builds and installs all of wick, as tests/package/run does."),
    Excuse(r"pip (install|wheel) .*", "It builds all of wick, as tests/reference/test_install.py does."),
    Excuse(
        r"mpirun .*? (wick .*)",
        "It needs a build with MPI, which ./dev distributed tests. One process runs the command.",
        r"\1",
    ),
]

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
FOLDER = 'const char *folder = "MODEL";'
MODEL = """
    wk_model *model = wk_model_load("MODEL", WK_AUTO, NULL);
    wk_tokenizer *tokenizer = wk_tokenizer_open("MODEL");
    wk_chat_template *chat = wk_chat_template_open("MODEL", NULL), *chat_template = chat;
    wk_tensor *prompt_ids = wk_tokenizer_encode(tokenizer, "Hello", 5, NULL);
"""
WEIGHTS = "wk_weights *weights = wk_weights_new(WK_F32, NULL);"
LINE = f"""{WEIGHTS}
    wk_layer *model = wk_nn_linear(weights, 1, 1, true);
    wk_list *parameters = wk_weights_trainable(weights);
    wk_tensor *x = wk_randn(WK_DIMS(64, 1), WK_F32, NULL);
    wk_dataset *dataset = wk_dataset_from_tensors(WK_LIST(x, x));
"""
LOSS = """
static wk_tensor *loss(const wk_list *batch, wk_metrics *metrics, void *model) {
    wk_tensor *mean = wk_mse_loss(wk_forward(model, wk_list_get(batch, 0)), wk_list_get(batch, 1), WK_REDUCE_MEAN);
    wk_metrics_add(metrics, "error", mean);
    return mean;
}
"""
ANSWERED = "REQUIRE(wk_generation_timing_of({}).prefill_tokens > 0);"

CONTEXTS = {
    "docs/adding-an-operation.md#2-check-its-python-form": Context(
        before="import wick; __package__ = 'wick'", after="assert add(wick.tensor(1), 2, alpha=3).item() == 7"
    ),
    "docs/adding-an-operation.md#3-hold-it-against-pytorch~2": Context(before="__package__ = 'tests.conformance'"),
    "docs/api/config.md#wickconfigh": Context(
        before='wk_config *config = wk_config_open("MODEL");', after="REQUIRE(width == 24 && theta == 500);"
    ),
    "docs/api/conversation.md#wickconversationh": Context(before=MODEL, after=ANSWERED.format("answer")),
    "docs/api/convolution.md#convolution": Context(
        before="""wk_tensor *x = wk_ones(WK_DIMS(1, 2, 5, 5), WK_F32, NULL), *bias = wk_ones(WK_DIMS(4), WK_F32, NULL);
            wk_tensor *weight = wk_ones(WK_DIMS(4, 2, 3, 3), WK_F32, NULL);"""
    ),
    "docs/api/generation.md#wickgenerationh": Context(before=MODEL, after=ANSWERED.format("generation")),
    "docs/api/indexing.md#subscripts-as-in-python": Context(
        before="""wk_tensor *x = wk_ones(WK_DIMS(3, 4, 5), WK_F32, NULL), *mask = wk_gt(x, wk_int(0));
            wk_tensor *rows = wk_zeros(WK_DIMS(2), WK_I64, NULL), *columns = rows;"""
    ),
    "docs/api/init.md#wickinith": Context(before=WEIGHTS + 'wk_nn_lstm(wk_weights_sub(weights, "lstm"), 2, 3, NULL);'),
    "docs/api/nn.md#convolutions": Context(before=WEIGHTS),
    "docs/api/nn.md#layers-in-a-row": Context(before=WEIGHTS),
    "docs/cpu.md#the-profiler": Context(may_lack="gather"),
    "docs/finetuning.md#using-the-result": Context(
        setup=f"wick finetune {SMOLLM2} --data chats.jsonl --out tuned --lora-rank 8",
        before="import transformers",
        after="assert any('lora_A' in name for name in model.state_dict())",
    ),
    "docs/formats.md#the-pickle-is-never-executed": Context(
        setup="""$PYTHON -c 'import torch; torch.save(torch.nn.Linear(1, 1), "net.pt")'""",
        printed_by=("c", 'puts(wk_error_reason(wk_weights_open("net.pt", WK_F32, NULL)));'),
    ),
    "docs/getting-started.md#a-first-program~2": Context(program="first.c", after="./first"),
    "docs/getting-started.md#a-first-program~3": Context(program="first.c", after="build/first"),
    "docs/handles.md#errors": Context(
        before="#define ONES(dtype, ...) wk_ones(WK_DIMS(__VA_ARGS__), dtype, NULL)",
        printed_by=(
            "c",
            """puts(wk_error_message(wk_matmul(ONES(WK_F32, 2, 3, 4, 5), ONES(WK_F32, 3, 2, 5, 6))));
            puts(wk_error_message(wk_linear(ONES(WK_F64, 1, 2), ONES(WK_F32, 4, 2), NULL)));""",
        ),
    ),
    "docs/handles.md#options": Context(before=LINE),
    "docs/layers.md#initialisers": Context(before=WEIGHTS),
    "docs/models.md#language-models": Context(after=ANSWERED.format("answer")),
    "docs/models.md#several-sequences-at-once": Context(
        before=MODEL
        + """FILE *outputs[8];
            wk_tensor *prompts[8];
            for (int i = 0; i < 8; i++) outputs[i] = tmpfile(), prompts[i] = prompt_ids;""",
        after="REQUIRE(ftell(outputs[7]) > 0);",
    ),
    "docs/models.md#conversations": Context(before=MODEL),
    "docs/python.md#sharing-memory-with-numpy-and-pytorch": Context(
        before="import numpy, torch, wick; array_or_tensor = numpy.ones(3)",
        after="assert t.data_ptr() == array_or_tensor.ctypes.data",
    ),
    "docs/python.md#errors-and-warnings": Context(before="import wick"),
    "docs/text.md#batches": Context(
        before='const char *folder = "ENCODER";', setup='cp -r "$CHECKOUT/tests/fixtures/encoders/sentence" ENCODER'
    ),
    "docs/text.md#tokenizers-and-chat-templates": Context(before=FOLDER),
    "docs/training.md#a-loop-of-your-own": Context(
        top=LOSS,
        before=LINE
        + """wk_loader *loader = wk_loader_new(dataset, NULL);
            wk_optimizer *optimizer = wk_sgd(parameters, NULL);
            wk_tensor *start = wk_clone(wk_list_get(parameters, 0));
            wk_error *error = NULL;""",
        after="REQUIRE(wk_item(start) != wk_item(wk_list_get(parameters, 0)));",
    ),
    "docs/training.md#several-processes": Context(
        before=LINE + "wk_loader_options batches = WK_LOADER_DEFAULTS;",
        after="REQUIRE(wk_loader_next(wk_loader_new(dataset, &batches)));",
    ),
    "docs/weights.md#settings": Context(
        setup="""mkdir m; echo '{"vocab_size": "288"}' >m/config.json""",
        printed_by=(
            "c",
            """wk_config *config = wk_config_open("m");
            wk_config_int(config, "vocab_size");
            puts(wk_error_message(wk_config_check(config)));""",
        ),
    ),
}
