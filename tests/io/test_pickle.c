/* Checkpoints with pickles made by hand: rare forms, and those that PyTorch would not write. */
#include "files.h"
#include "support/crafted.h"

#define FIXTURE(name) FIXTURES "/formats/" name

static wk_weights *open_path(const char *path) { return wk_weights_open(path, WK_AUTO, NULL); }

static wk_tensor *get(wk_weights *weights, const char *name) { return wk_weights_get_raw(weights, name); }

#define STORAGE "(U\7storagectorch\nFloatStorage\nU\1kU\3cpuK\2tQ"
#define TENSOR_OF(offset, size, stride) "ctorch._utils\n_rebuild_tensor\n(" STORAGE offset size "\x85" stride "\x85tR"

/* An archive with this pickle, and the storage k, which holds 1 and 2. */
static wk_weights *open_pickle(const char *pickle, size_t length) {
    archive zip = archive_begin("a.pt");
    archive_add(&zip, "a/data.pkl", pickle, length);
    archive_add(&zip, "a/data/k", (const float[]){1, 2}, 2 * sizeof(float));
    return open_path(archive_end(&zip));
}

#define PICKLE(bytes) open_pickle(bytes ".", sizeof(bytes))

TEST(a_pickle_that_asks_for_more_than_tensors_is_refused_by_name) {
    assert_refused(open_path(FIXTURE("module.pt")), WK_ERROR_FORMAT, "torch.nn.modules.linear.Identity", "state_dict");
    assert_refused(PICKLE("cbuiltins\nprint\n)R"), WK_ERROR_FORMAT, "asks for builtins.print");
    assert_refused(PICKLE("\x8c\4math\x8c\4sqrt\x93"), WK_ERROR_FORMAT, "asks for math.sqrt");
    assert_refused(PICKLE("(imine\nThing\n"), WK_ERROR_FORMAT, "asks for mine.Thing");
    assert_refused(PICKLE("ctorch\nSize\0\033\n"), WK_ERROR_FORMAT, "asks for torch.Size??");
    assert_refused(PICKLE("\x82\1"), WK_ERROR_FORMAT, "instruction 0x82");
    assert_refused(open_path(put_text("b.pt", "\x80\2].")), WK_ERROR_FORMAT, "not one that torch.save wrote");
}

TEST(a_tensor_must_lie_in_its_storage) {
    assert_values(get(PICKLE(TENSOR_OF("K\1", "K\3", "K\0")), "tensor"), 2, 2, 2);
    assert_refused(PICKLE(TENSOR_OF("K\1", "K\2", "K\1")), WK_ERROR_FORMAT, "needs 8 bytes, and has 4");
    assert_refused(PICKLE(TENSOR_OF("K\0", "K\2", "K\2")), WK_ERROR_FORMAT, "needs 12 bytes, and has 8");
    assert_refused(PICKLE(TENSOR_OF("K\1", "K\2", "J\xff\xff\xff\xff")), WK_ERROR_FORMAT, "strides");
    assert_refused(PICKLE(TENSOR_OF("K\0", "K\3", "\x8a\10\0\0\0\0\0\0\0\x40")), WK_ERROR_FORMAT, "too large");
    assert_refused(PICKLE(TENSOR_OF("K\0", "K\2", "K\1") "}b"), WK_ERROR_FORMAT, "sets the state");
    assert_refused(PICKLE("}N" TENSOR_OF("K\0", "K\2", "K\1") "s"), WK_ERROR_FORMAT, "under a key");
    assert_refused(PICKLE(STORAGE), WK_ERROR_FORMAT, "bare storage");
}

TEST(small_pickles_cannot_ask_for_endless_work) {
    assert_refused(PICKLE("Nr\xff\xff\xff\x7f"), WK_ERROR_FORMAT, "out of turn");

    buffer nested = {0}, doubled = {0}, copied = {0};
    buffer_append_text(&nested, TENSOR_OF("K\1", "K\1", "K\1"));
    for (int i = 0; i < 64; i++) buffer_append_byte(&nested, '\x85');
    buffer_append_text(&nested, ".");
    assert_ok(open_pickle(nested.data, nested.length));
    buffer_truncate(&nested, nested.length - 1);
    buffer_append_text(&nested, "\x85.");
    assert_refused(open_pickle(nested.data, nested.length), WK_ERROR_LIMIT, "more than 64 deep");

    /* A dict that holds the one before it twice, under a long key, 40 times over. */
    buffer_format(&doubled, "U\x7f%127sq\1N", "");
    for (int i = 0; i < 40; i++) buffer_append_text(&doubled, "q\2}(h\1h\2h\1h\2u");
    buffer_append_text(&doubled, ".");
    assert_refused(open_pickle(doubled.data, doubled.length), WK_ERROR_LIMIT, "names, shapes and strings");

    /* Many calls with one long tuple of arguments. */
    buffer_append_text(&copied, "ctorch\nSize\nq\1(");
    for (int i = 0; i < 4000; i++) buffer_append_byte(&copied, ')');
    buffer_append_text(&copied, "tq\2");
    for (int i = 0; i < 4000; i++) buffer_append_text(&copied, "h\1h\2R");
    assert_refused(open_pickle(copied.data, copied.length), WK_ERROR_LIMIT, "too long");
    buffer_free(&nested);
    buffer_free(&doubled);
    buffer_free(&copied);
}

#define REBUILD "ctorch._utils\n_rebuild_tensor_v2\n"
#define ARGUMENTS "(" STORAGE "K\0ctorch\nSize\nK\2\x85\x85RK\1\x85\x89}"

TEST(a_tensor_may_be_negated_or_of_a_subclass) {
    assert_values(get(PICKLE(REBUILD ARGUMENTS "}U\3neg\x88stR"), "tensor"), -1, -2);
    assert_values(
        get(PICKLE("ctorch._tensor\n_rebuild_from_type_v2\n(" REBUILD "ctorch\nTensor\n" ARGUMENTS "t}tR"), "tensor"),
        1, 2);
    assert_refused(PICKLE(REBUILD ARGUMENTS "}U\3new\x88stR"), WK_ERROR_FORMAT, "flags that wick does not know");
    assert_refused(PICKLE("ctorch._utils\n_rebuild_parameter\nN\x85R"), WK_ERROR_FORMAT,
                   "not made as PyTorch makes one");
}

TEST(plain_values_come_in_every_protocol) {
    wk_weights *weights = PICKLE("\x80\5\x95\0\0\0\0\0\0\0\0"
                                 "ccollections\nOrderedDict\n]((\x8d\1\0\0\0\0\0\0\0aK\7t(NN1(U\1b(N\x91t"
                                 "(U\1c\x96\1\0\0\0\0\0\0\0xte\x85R");
    assert_string_equal(wk_text_data(wk_config_to_text(wk_weights_metadata(weights), NULL)), "{\"a\":\"7\"}");
    assert_refused(PICKLE("ccollections\nOrderedDict\n]Na\x85R"), WK_ERROR_FORMAT, "what is not pairs");
    assert_refused(PICKLE("ccollections\nOrderedDict\nN\x85R"), WK_ERROR_FORMAT, "what is not pairs");
}

/* A view of a part of a storage, as PyTorch 0.3 wrote them. Its elements lie far apart, and are big-endian. */
TEST(a_sparse_view_is_picked_from_its_storage) {
    uint8_t numbers[200][2] = {0};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) numbers[i][1] = (uint8_t)i;
    archive zip = archive_begin("a.pt");
    archive_add(&zip, "a/data.pkl",
                BYTES(REBUILD "((U\7storagectorch\nShortStorage\nU\1kU\3cpuK\xc8U\1vK\2K\xc6\x87tQ"
                              "K\1K\3K\1K\2\x87K\12K\5K\x64\x87tR."));
    archive_add(&zip, "a/byteorder", BYTES("big"));
    archive_add(&zip, "a/data/k", numbers, sizeof numbers);
    wk_tensor *t = get(open_path(archive_end(&zip)), "tensor");
    assert_tensor(t, WK_I16, WK_DIMS(3, 1, 2));
    assert_values(t, 3, 103, 13, 113, 23, 123);
}

TEST(what_is_no_checkpoint_around_a_pickle_is_refused) {
    static const char *const cases[][2] = {{"a/constants.pkl", "TorchScript"},
                                           {"a/data.pkl", "a/data.pkl twice"},
                                           {"a/byteorder", "neither little nor big"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        archive zip = archive_begin("a.pt");
        archive_add(&zip, "a/data.pkl", BYTES("N."));
        archive_add(&zip, cases[i][0], BYTES("N."));
        assert_refused(open_path(archive_end(&zip)), WK_ERROR_FORMAT, cases[i][1]);
    }
    const char *path = put_text("old.pt", "\x80\2\x8a\12\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N.N.N.");
    assert_refused(open_path(path), WK_ERROR_FORMAT, "no list of storages");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_pickle_that_asks_for_more_than_tensors_is_refused_by_name),
        CASE(a_tensor_must_lie_in_its_storage),
        CASE(small_pickles_cannot_ask_for_endless_work),
        CASE(a_tensor_may_be_negated_or_of_a_subclass),
        CASE(plain_values_come_in_every_protocol),
        CASE(a_sparse_view_is_picked_from_its_storage),
        CASE(what_is_no_checkpoint_around_a_pickle_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
