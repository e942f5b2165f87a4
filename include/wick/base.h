/* What every other header needs: linkage macros, the handle types, and the version.
 *
 * A struct of options starts with its own size, so that later releases can add fields at its end. Start one from its
 * WK_..._DEFAULTS macro, or without macros from its _init function, and set fields by name. An integer flag in it is on
 * if it is not 0. A NULL pointer to options stands for the defaults. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The version of these headers, as text and as three numbers. */
#define WK_VERSION "0.1.0"
#define WK_VERSION_MAJOR 0
#define WK_VERSION_MINOR 1
#define WK_VERSION_PATCH 0

#if defined(__GNUC__)
#define WK_API __attribute__((visibility("default")))
#define WK_MUST_USE __attribute__((warn_unused_result))
#else
#define WK_API
#define WK_MUST_USE
#endif

#ifdef __cplusplus
#define WK_BEGIN_DECLARATIONS extern "C" {
#define WK_END_DECLARATIONS }
#else
#define WK_BEGIN_DECLARATIONS
#define WK_END_DECLARATIONS
#endif

/* Every kind of handle. handle.h has the rules that they share. */
#define WK_HANDLE_TYPES(X)                                                                                             \
    X(wk_error)                                                                                                        \
    X(wk_text)                                                                                                         \
    X(wk_device)                                                                                                       \
    X(wk_tensor)                                                                                                       \
    X(wk_list)                                                                                                         \
    X(wk_generator)                                                                                                    \
    X(wk_config)                                                                                                       \
    X(wk_weights)                                                                                                      \
    X(wk_layer)                                                                                                        \
    X(wk_optimizer)                                                                                                    \
    X(wk_dataset)                                                                                                      \
    X(wk_loader)                                                                                                       \
    X(wk_cluster)                                                                                                      \
    X(wk_tokenizer)                                                                                                    \
    X(wk_decode_stream)                                                                                                \
    X(wk_chat_template)                                                                                                \
    X(wk_model)                                                                                                        \
    X(wk_cache)                                                                                                        \
    X(wk_conversation)                                                                                                 \
    X(wk_generation)

#define WK_DECLARE_HANDLE_(name) typedef struct name name;
WK_HANDLE_TYPES(WK_DECLARE_HANDLE_)

WK_BEGIN_DECLARATIONS

/** The version of the library that is running, such as "0.1.0". WK_VERSION is that of the headers. */
WK_API const char *wk_version(void);

WK_END_DECLARATIONS
