/* The generation loop: the prompt in chunks, then one step of the model for each token, which generations can share. */
#include "models/generation.h"
#include "base/clock.h"
#include "base/failure.h"
#include "base/integers.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/options.h"
#include "models/cache.h"
#include "models/model.h"
#include <inttypes.h>

typedef struct {
    object base;
    const model_object *model;
    parts held; /* owns the three handles below */
    wk_cache *cache;
    wk_generator *generator;   /* NULL for the default one */
    wk_decode_stream *decoder; /* NULL without a tokenizer */
    sampler sampler;
    bool *stops; /* for each id of the vocabulary */
    int64_t chunk, max_tokens, context;

    int64_t *ids; /* the prompt, then the output */
    size_t capacity;
    int64_t prompt_count, count;
    bool has_logits; /* a shared step has left those of the next token in the sampler */
    bool has_turn;   /* in a batch, until it is given its token */
    buffer piece;
    wk_generation_timing timing;
    wk_finish_reason finish;
    void *failure; /* kept */
    _Atomic bool cancelled, failure_read;
} generation_object;

static void destroy_generation(void *generation) {
    generation_object *self = generation;
    if (self->failure && !self->failure_read)
        log_warning("a generation failed, and its error was never read: %s", wk_error_message(self->failure));
    wk_release(self->failure);
    buffer_free(&self->piece);
    memory_free(self->ids);
    memory_free(self->stops);
    sampler_free(&self->sampler);
    parts_free(&self->held);
    object_release(self->model);
}

static const object_class generation_class = {"generation", sizeof(generation_object), destroy_generation};
static const wk_generation_options default_options = WK_GENERATION_DEFAULTS;
static const char op[] = "generate";

void wk_generation_options_init(wk_generation_options *options, size_t size) {
    options_init(options, size, &default_options);
}

/* ---- Starting. Each function returns NULL or a failure. ---- */

static void *check_ids(const int64_t *ids, size_t count, int64_t vocabulary, const char *owner) {
    for (size_t i = 0; i < count; i++)
        if (ids[i] < 0 || ids[i] >= vocabulary)
            return fail(WK_ERROR_INDEX, op, "%s has the id %" PRId64 ", outside the model's vocabulary of %" PRId64,
                        owner, ids[i], vocabulary);
    return NULL;
}

static void *take_prompt(generation_object *self, const wk_tensor *prompt) {
    if (!prompt) return fail(WK_ERROR_ARGUMENT, op, "prompt_ids is NULL");
    if (is_failure(prompt)) return (void *)prompt;
    wk_dtype dtype = wk_dtype_of(prompt);
    if (wk_dtype_is_float(dtype) || dtype == WK_BOOL)
        return fail(WK_ERROR_DTYPE, op, "prompt_ids must be integers, not %s", wk_dtype_name(dtype));
    if (wk_dim(prompt) != 1)
        return fail(WK_ERROR_SHAPE, op, "prompt_ids must have one axis, not %s", dims_text(wk_shape_of(prompt)).text);
    int64_t count = self->count = self->prompt_count = wk_numel(prompt);
    if (count == 0) return fail(WK_ERROR_ARGUMENT, op, "the prompt is empty; it needs at least one token");
    if (count > self->model->sizes.context)
        return fail(WK_ERROR_LIMIT, op, "the prompt has %" PRId64 " tokens, more than the model's context of %" PRId64,
                    count, self->model->sizes.context);
    if (!memory_reserve(&self->ids, &self->capacity, (size_t)count, sizeof *self->ids)) return fail_out_of_memory();
    wk_error *error = wk_read(prompt, self->ids, (size_t)count, WK_I64);
    return error ? error : check_ids(self->ids, (size_t)count, self->model->sizes.vocabulary, "the prompt");
}

static void *take_sampling(generation_object *self, const wk_generation_options *options) {
    sampling settings = self->model->sampling;
    if (!isnan(options->temperature)) settings.temperature = options->temperature;
    if (options->top_k != WK_NONE) settings.top_k = options->top_k;
    if (!isnan(options->top_p)) settings.top_p = options->top_p;
    if (!isnan(options->repetition_penalty)) settings.repetition_penalty = options->repetition_penalty;
    void *failure = sampling_check(settings, op);
    if (failure) return failure;
    if (!sampler_init(&self->sampler, settings, self->model->sizes.vocabulary)) return fail_out_of_memory();
    for (int64_t i = 0; i < self->count; i++) self->sampler.seen[self->ids[i]] = true;
    if (options->seed >= 0) self->generator = parts_hold(&self->held, wk_generator_new((uint64_t)options->seed));
    return NULL;
}

static void *take_limits(generation_object *self, const wk_generation_options *options) {
    const model_object *model = self->model;
    int64_t vocabulary = model->sizes.vocabulary;
    self->max_tokens = options->max_tokens == WK_NONE ? INT64_MAX : options->max_tokens;
    self->chunk = options->prefill_chunk;
    self->context = model->sizes.context;
    if (self->max_tokens < 0) return fail(WK_ERROR_ARGUMENT, op, "max_tokens is negative: %" PRId64, self->max_tokens);
    if (self->chunk < 1)
        return fail(WK_ERROR_ARGUMENT, op, "prefill_chunk must be at least 1, not %" PRId64, self->chunk);
    if (options->stop_count && !options->stop_ids) return fail(WK_ERROR_ARGUMENT, op, "stop_ids is NULL");
    void *failure = check_ids(options->stop_ids, options->stop_count, vocabulary, "stop_ids");
    if (failure) return failure;
    if (!(self->stops = memory_zeroed((size_t)vocabulary, sizeof *self->stops))) return fail_out_of_memory();
    for (size_t i = 0; i < options->stop_count; i++) self->stops[options->stop_ids[i]] = true;
    for (size_t i = 0; i < model->eos_count && !options->ignore_eos; i++)
        if (model->eos_ids[i] >= 0 && model->eos_ids[i] < vocabulary) self->stops[model->eos_ids[i]] = true;
    if (self->max_tokens == 0) self->finish = WK_FINISH_MAX_TOKENS;
    return NULL;
}

static void *take_cache(generation_object *self, const wk_cache *cache) {
    if (wk_cache_length(cache) > self->prompt_count)
        return fail(WK_ERROR_ARGUMENT, op,
                    "the cache holds %" PRId64 " positions, more than the prompt's %" PRId64
                    "; truncate it to what the two share",
                    wk_cache_length(cache), self->prompt_count);
    self->cache = parts_hold(&self->held, cache ? wk_ref(cache) : wk_cache_new());
    cache_expect(self->cache, self->prompt_count);
    /* The last token of the prompt is always computed, for its logits. */
    return self->held.failure ? self->held.failure : wk_cache_truncate(self->cache, self->prompt_count - 1);
}

static void *start(const wk_model *model, const wk_tokenizer *tokenizer, const wk_tensor *prompt,
                   const wk_generation_options *given) {
    wk_generation_options options = default_options;
    void *failure = model_check_language(model, op);
    if (failure || (failure = options_read(&options, sizeof options, given, op))) return failure;
    wk_generation *generation = handle_new(object_new(&generation_class));
    if (is_failure(generation)) return generation;
    generation_object *self = handle_object(generation);
    self->model = object_retain(handle_object(model));
    if (tokenizer) self->decoder = parts_hold(&self->held, wk_decode_stream_new(tokenizer, true));
    failure = self->held.failure;
    if (!failure) failure = take_prompt(self, prompt);
    if (!failure) failure = take_sampling(self, &options);
    if (!failure) failure = take_limits(self, &options);
    if (!failure) failure = take_cache(self, options.cache);
    return wk_failed(failure) ? failure : generation;
}

wk_generation *wk_generate(const wk_model *model, const wk_tokenizer *tokenizer, const wk_tensor *prompt_ids,
                           const wk_generation_options *options) {
    wk_scope scope = wk_scope_begin();
    return wk_scope_return(scope, start(model, tokenizer, prompt_ids, options));
}

/* ---- One token. Each function returns NULL or a failure. ---- */

/* Runs the ids that the cache lacks, and leaves the last one's logits in the sampler, unless it is cancelled first. */
static void *compute_logits(generation_object *self) {
    int64_t done = wk_cache_length(self->cache);
    if (done >= self->count) return fail(WK_ERROR_ARGUMENT, op, "the cache was added to while the generation used it");
    while (done < self->count) {
        if (self->cancelled) {
            self->finish = WK_FINISH_CANCELLED;
            return NULL;
        }
        int64_t length = smaller(self->chunk, self->count - done);
        bool is_last = done + length == self->count;
        wk_tensor *ids = wk_from_data(self->ids + done, WK_DIMS(1, length), WK_I64, NULL);
        wk_tensor *logits = model_run(self->model, ids, self->cache, is_last ? 1 : 0);
        if (is_failure(logits)) return logits;
        if (self->count == self->prompt_count) self->timing.prefill_tokens += length;
        if (is_last) return wk_read(logits, self->sampler.logits, (size_t)self->sampler.count, WK_F32);
        done += length;
    }
    return NULL;
}

static void *choose_token(generation_object *self, int64_t *id) {
    double uniform = 0;
    if (self->sampler.settings.temperature > 0) {
        wk_error *error = wk_read(wk_rand_with(WK_NO_DIMS, self->generator, WK_F64, NULL), &uniform, 1, WK_F64);
        if (error) return error;
    }
    if ((*id = sampler_choose(&self->sampler, uniform)) >= 0) return NULL;
    return fail(WK_ERROR_FORMAT, op, "the model's logits are NaN or infinite: its weights are damaged, or overflow %s",
                wk_dtype_name(wk_weights_dtype(self->model->weights)));
}

static wk_finish_reason finish_after(const generation_object *self, int64_t id) {
    if (self->stops[id]) return WK_FINISH_STOP;
    if (self->count + 1 - self->prompt_count == self->max_tokens) return WK_FINISH_MAX_TOKENS;
    return self->count == self->context ? WK_FINISH_CONTEXT : WK_FINISH_NONE;
}

static void *append_text(buffer *piece, wk_text *text) {
    if (is_failure(text)) return text;
    buffer_append(piece, wk_text_data(text), wk_text_length(text));
    return piece->failed ? fail_out_of_memory() : NULL;
}

static void *decode_piece(generation_object *self, int64_t id, wk_finish_reason finish) {
    buffer_truncate(&self->piece, 0);
    if (!self->decoder) return NULL;
    void *failure =
        finish == WK_FINISH_STOP ? NULL : append_text(&self->piece, wk_decode_stream_push(self->decoder, id));
    return failure || finish == WK_FINISH_NONE ? failure
                                               : append_text(&self->piece, wk_decode_stream_finish(self->decoder));
}

static void *add_token(generation_object *self) {
    void *failure = self->has_logits ? NULL : compute_logits(self);
    self->has_logits = false;
    if (failure || self->finish == WK_FINISH_CANCELLED) return failure;
    int64_t id = 0;
    if ((failure = choose_token(self, &id))) return failure;
    wk_finish_reason finish = finish_after(self, id);
    if ((failure = decode_piece(self, id, finish))) return failure;
    if (!memory_reserve(&self->ids, &self->capacity, (size_t)self->count + 1, sizeof *self->ids))
        return fail_out_of_memory();
    self->ids[self->count++] = id;
    self->sampler.seen[id] = true;
    self->finish = finish;
    return NULL;
}

static generation_object *generation_or_null(const wk_generation *generation) {
    return handle_is(generation, &generation_class) ? handle_object(generation) : NULL;
}

static const wk_token no_token = {-1, "", 0};

static wk_token next_token(generation_object *self) {
    if (!self || self->finish != WK_FINISH_NONE) return no_token;
    int64_t before = self->count;
    bool is_prefill = before == self->prompt_count;
    double started = clock_seconds();
    wk_scope scope = wk_scope_begin();
    void *failure = add_token(self);
    if (wk_failed(failure)) {
        self->failure = wk_keep(wk_ref(failure));
        self->finish = WK_FINISH_ERROR;
    }
    wk_scope_end(scope);

    *(is_prefill ? &self->timing.prefill_seconds : &self->timing.decode_seconds) += clock_seconds() - started;
    if (self->count == before) return no_token;
    if (!is_prefill) self->timing.decode_tokens++;
    return (wk_token){self->ids[before], buffer_text(&self->piece), self->piece.length};
}

bool wk_generation_next(wk_generation *generation, wk_token *token) {
    wk_token next = next_token(generation_or_null(generation));
    if (token) *token = next;
    return next.id >= 0;
}

/* ---- Several at once. A shared step only leaves logits in the samplers; the rest is as for one alone. ---- */

typedef struct {
    generation_object *members[MOST_TOGETHER];
    wk_cache *caches[MOST_TOGETHER];
    int64_t ids[MOST_TOGETHER], count;
} group;

static bool needs_one_step(const generation_object *self) {
    return self && self->finish == WK_FINISH_NONE && !self->cancelled && !self->has_logits &&
           self->count > self->prompt_count && wk_cache_length(self->cache) == self->count - 1;
}

static void try_joining(group *self, generation_object *candidate) {
    if (!needs_one_step(candidate) || (self->count && candidate->model != self->members[0]->model)) return;
    for (int64_t i = 0; i < self->count; i++)
        if (handle_object(self->caches[i]) == handle_object(candidate->cache)) return;
    self->members[self->count] = candidate;
    self->caches[self->count] = candidate->cache;
    self->ids[self->count++] = candidate->ids[candidate->count - 1];
}

/* After a failure each member takes the step alone, so that only those that it concerns end with it. */
static void step_together(const group *self) {
    double started = clock_seconds();
    wk_scope scope = wk_scope_begin();
    wk_tensor *logits = model_run_together(self->members[0]->model, self->ids, self->caches, self->count);
    for (int64_t i = 0; i < self->count; i++) {
        generation_object *member = self->members[i];
        wk_tensor *row = wk_select(logits, 1, i);
        member->has_logits = !wk_failed(wk_read(row, member->sampler.logits, (size_t)member->sampler.count, WK_F32));
        if (!member->has_logits) wk_release(wk_cache_truncate(member->cache, member->count - 1));
    }
    wk_scope_end(scope);
    for (int64_t i = 0; i < self->count; i++) self->members[i]->timing.decode_seconds += clock_seconds() - started;
}

size_t wk_generation_next_batch(wk_generation *const *generations, size_t count, wk_token *tokens) {
    for (size_t i = 0; tokens && i < count; i++) tokens[i] = no_token;
    if (!generations) return 0;
    for (size_t first = 0; first < count; first++) {
        generation_object *leader = generation_or_null(generations[first]);
        if (leader) leader->has_turn = true;
        if (!needs_one_step(leader)) continue;
        group together = {0};
        for (size_t i = first; i < count && together.count < MOST_TOGETHER; i++)
            try_joining(&together, generation_or_null(generations[i]));
        if (together.count > 1) step_together(&together);
    }
    size_t given = 0;
    for (size_t i = 0; i < count; i++) {
        generation_object *self = generation_or_null(generations[i]);
        if (!self || !self->has_turn) continue;
        self->has_turn = false;
        wk_token next = next_token(self);
        given += next.id >= 0;
        if (tokens) tokens[i] = next;
    }
    return given;
}

/* ---- Asking ---- */

wk_error *wk_generation_error(const wk_generation *generation) {
    generation_object *self = generation_or_null(generation);
    if (!self) return as_error(handle_check(generation, &generation_class, "generation_error", "generation"));
    self->failure_read = true;
    return wk_error_of(self->failure);
}

void wk_generation_cancel(wk_generation *generation) {
    generation_object *self = generation_or_null(generation);
    if (self) self->cancelled = true;
}

wk_finish_reason wk_generation_finish_reason(const wk_generation *generation) {
    const generation_object *self = generation_or_null(generation);
    return self ? self->finish : WK_FINISH_ERROR;
}

wk_generation_timing wk_generation_timing_of(const wk_generation *generation) {
    const generation_object *self = generation_or_null(generation);
    return self ? self->timing : (wk_generation_timing){0};
}

/* ---- For a conversation ---- */

void generation_narrow_context(wk_generation *generation, int64_t context) {
    generation_or_null(generation)->context = context;
}

generated_ids generation_end(wk_generation *generation) {
    generation_object *self = generation_or_null(generation);
    if (self->finish == WK_FINISH_NONE) self->finish = WK_FINISH_CANCELLED;
    return (generated_ids){self->ids, self->prompt_count, self->count};
}
