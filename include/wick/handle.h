/* Handles and scopes: who frees what.
 *
 * A call returns a new handle and never takes over an argument. Each handle is freed once, either by wk_release or by
 * the scope that was innermost on its thread when it was made. One made outside any scope belongs to the caller.
 * Several handles may name one object, which lives as long as anything needs it. Any thread may read through a handle,
 * but only a kept one (wk_keep) may be released by another thread or outlive its scope. */
#pragma once
#include <wick/base.h>

WK_BEGIN_DECLARATIONS

/** Names an open scope. The id is unique in the process, so a scope that has already ended matches nothing. */
typedef struct {
    uint64_t id;
} wk_scope;

/** Opens a scope on this thread. */
WK_API wk_scope wk_scope_begin(void);

/** Frees the scope's handles, ends any scope left open inside it, and restores the modes (modes.h) that held when it
 * began. A scope that has ended, or that another thread opened, is ignored. */
WK_API void wk_scope_end(wk_scope scope);

/** Ends the scope and gives a handle to the same object in the scope around it. NULL gives NULL. */
WK_API void *wk_scope_return(wk_scope scope, const void *handle);

/** Takes the handle out of its scope and returns it; free it with wk_release. NULL gives NULL. */
WK_API void *wk_keep(void *handle);

/** A second handle to the same object, in the current scope. NULL gives NULL. */
WK_API void *wk_ref(const void *handle);

/** Frees the handle now, whether or not a scope holds it. NULL is fine. */
WK_API void wk_release(void *handle);

/** For a value carried through a loop: keeps `next`, releases the kept handle (or NULL) in `*slot`, and stores `next`
 * there. */
WK_API void wk_replace(wk_tensor **slot, wk_tensor *next);

/** How many handles exist, over all threads. A count that grows in a steady loop is a leak. */
WK_API size_t wk_live_handles(void);

WK_END_DECLARATIONS

/* The macros below give the void * functions their argument's type, and refuse a pointer that is not a handle.
 * WK_TYPE_OF_ never evaluates its argument. */
#ifdef __cplusplus
extern "C++" {
template <class T> struct wk_handle_of_ {};
template <> struct wk_handle_of_<void> { typedef void *type; };
#define WK_TYPE_CASE_(name)                                                                                            \
    template <> struct wk_handle_of_<name> { typedef name *type; };
WK_HANDLE_TYPES(WK_TYPE_CASE_)
template <class T> typename wk_handle_of_<T>::type wk_handle_type_(const T *);
void *wk_handle_type_(decltype(nullptr)); /* NULL too, from which no T is deduced */
}
#define WK_TYPE_OF_(...) decltype(wk_handle_type_(__VA_ARGS__))
#define WK_TYPED_(call, ...) static_cast<WK_TYPE_OF_(__VA_ARGS__)>(call)
#else
/* clang-format off */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a type */
#define WK_TYPE_CASE_(name) name *: (name *)0, const name *: (name *)0,
#define WK_TYPE_OF_(...)                                                                                               \
    __typeof__(_Generic((__VA_ARGS__), WK_HANDLE_TYPES(WK_TYPE_CASE_) void *: (void *)0, const void *: (void *)0))
/* clang-format on */
#define WK_TYPED_(call, ...) ((WK_TYPE_OF_(__VA_ARGS__))(call))
#endif
#define WK_CHECKED_(function, ...) ((void)sizeof(WK_TYPE_OF_(__VA_ARGS__)), (function)(__VA_ARGS__))

#define wk_scope_return(scope, ...) WK_TYPED_((wk_scope_return)(scope, __VA_ARGS__), __VA_ARGS__)
#define wk_keep(...) WK_TYPED_((wk_keep)(__VA_ARGS__), __VA_ARGS__)
#define wk_ref(...) WK_TYPED_((wk_ref)(__VA_ARGS__), __VA_ARGS__)
#define wk_release(...) WK_CHECKED_(wk_release, __VA_ARGS__)
