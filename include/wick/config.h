/* JSON settings, such as a model's config.json.
 *
 * A getter that meets a wrong type, or lacks a required key, gives 0, false or "" and records the failure in the
 * config. So read all the settings, then call wk_config_check once:
 *
 *     int64_t width = wk_config_int(config, "hidden_size");
 *     double theta = wk_config_float_or(wk_config_sub(config, "rope_parameters"), "rope_theta", 10000);
 *     wk_error *error = wk_config_check(config);
 *
 * A failure that is never checked is logged. A setting that is null counts as absent. Wherever a function takes a key,
 * NULL means the config's own value. Strings are valid as long as the handle. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** Reads a JSON file, the config.json of a folder, or what that would hold for a model in GGUF. Refuses bad JSON with
 * its line and column. */
WK_API wk_config *wk_config_open(const char *path);

/** Reads `length` bytes of JSON. */
WK_API wk_config *wk_config_parse(const char *text, size_t length);

/** The first failure recorded since the last check, in this config or in any other part of its document; or the
 * config's own failure; or NULL. The message names the file and the key. */
WK_API WK_MUST_USE wk_error *wk_config_check(const wk_config *config);

/** Records a failure of your own, as "FILE: KEY is VALUE, but REASON": for a value that your model cannot work with. */
WK_API void wk_config_refuse(const wk_config *config, const char *key, const char *reason);

/** What a setting holds. */
typedef enum {
    WK_CONFIG_ABSENT = 0, /* or null */
    WK_CONFIG_BOOL = 1,
    WK_CONFIG_NUMBER = 2,
    WK_CONFIG_STRING = 3,
    WK_CONFIG_LIST = 4,
    WK_CONFIG_OBJECT = 5,
} wk_config_kind;

/** What the setting holds, for one that may have several types. It records nothing. */
WK_API wk_config_kind wk_config_kind_of(const wk_config *config, const char *key);

/** Whether the setting is there and is not null. */
WK_API bool wk_config_has(const wk_config *config, const char *key);

/** A required integer. 4.0 passes; 4.5, and what an int64_t cannot hold, do not. */
WK_API int64_t wk_config_int(const wk_config *config, const char *key);

/** An integer, or `fallback` if it is absent. */
WK_API int64_t wk_config_int_or(const wk_config *config, const char *key, int64_t fallback);

/** A required number. NaN, Infinity and -Infinity pass, bare or written as {"__float__": "Infinity"}. */
WK_API double wk_config_float(const wk_config *config, const char *key);

/** A number, or `fallback` if it is absent. */
WK_API double wk_config_float_or(const wk_config *config, const char *key, double fallback);

/** A required true or false. */
WK_API bool wk_config_bool(const wk_config *config, const char *key);

/** True or false, or `fallback` if it is absent. */
WK_API bool wk_config_bool_or(const wk_config *config, const char *key, bool fallback);

/** A required string. Refuses one with a NUL in it. */
WK_API const char *wk_config_string(const wk_config *config, const char *key);

/** A string, or `fallback`, which may be NULL, if it is absent. */
WK_API const char *wk_config_string_or(const wk_config *config, const char *key, const char *fallback);

/** The position of a string among `count` names. If it is absent `fallback` is looked up instead, and with a NULL
 * fallback the setting is required. Any other string gives 0 and is refused with the list of names. */
WK_API size_t wk_config_choice(const wk_config *config, const char *key, const char *const *names, size_t count,
                               const char *fallback);

/** Copies a list of integers, or a single one (as eos_token_id may be), to `out`, and returns how many there are: 0 if
 * the setting is absent. Refuses more than `capacity`. */
WK_API size_t wk_config_ints(const wk_config *config, const char *key, int64_t *out, size_t capacity);

/** The setting as a config of its own, whose failures are recorded with the whole. If it is absent, so are all the
 * settings in it. */
WK_API wk_config *wk_config_sub(const wk_config *config, const char *key);

/** The number of items in a list or of keys in an object; 0 if the setting is absent. Refuses any other type. */
WK_API size_t wk_config_count(const wk_config *config, const char *key);

/** Item number `index` of a list, as a config: read it with a NULL key. Past the end it is absent. */
WK_API wk_config *wk_config_at(const wk_config *config, const char *key, size_t index);

/** Key number `index` of an object, in the file's order; NULL past the last. */
WK_API const char *wk_config_key_at(const wk_config *config, const char *key, size_t index);

/** The setting as JSON on one line; "null" if it is absent. */
WK_API wk_text *wk_config_to_text(const wk_config *config, const char *key);

WK_END_DECLARATIONS
