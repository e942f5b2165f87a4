/* wick embed and wick classify, and the other verbs on encoders. */
#include "models/command.h"
#include "models/tiny_encoders.h"
#include <stdlib.h>

#define TOLERANCE 2e-5

static wk_tensor *embeddings_in(outcome result) {
    wk_config *json = json_of(result, 0);
    wk_list *values = wk_list_of(NULL, 0);
    size_t rows = wk_config_count(json, "embeddings");
    for (size_t i = 0; i < rows; i++) {
        const wk_config *row = wk_config_at(json, "embeddings", i);
        for (size_t j = 0; j < wk_config_count(row, NULL); j++)
            assert_ok(wk_list_append(values, wk_float(wk_config_float(wk_config_at(row, NULL, j), NULL))));
    }
    return wk_reshape(wk_stack(values, 0), WK_DIMS((int64_t)rows, wk_config_int(json, "dimension")));
}

/* The result has all three labels, the likeliest first, with these scores. */
static void assert_labels(const wk_config *result, const char *input, const wk_tensor *scores) {
    static const char *const names[] = {"eel", "hen", "ox"};
    assert_string_equal(wk_config_string(result, "input"), input);
    assert_int_equal(wk_config_count(result, "labels"), COUNT_OF(names));
    wk_tensor *order = wk_topk(scores, COUNT_OF(names), 0, true).indices;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const wk_config *label = wk_config_at(result, "labels", i);
        int64_t id = (int64_t)wk_item(wk_select(order, 0, (int64_t)i));
        assert_int_equal(wk_config_int(label, "id"), id);
        assert_string_equal(wk_config_string(label, "label"), names[id]);
        assert_values_near(wk_select(scores, 0, id), TOLERANCE, wk_config_float(label, "score"));
    }
}

TEST(embed_gives_the_vectors_of_sentence_transformers) {
    const char *model = tiny_folder(SENTENCE), *path = scratch_path("vectors.npy");
    wk_tensor *wanted = expected(SENTENCE, "embeddings");
    assert_close(embeddings_in(WICK("embed", model, TEXTS, "--json", "--device", "cpu")), wanted, TOLERANCE);

    assert_holds(WICK("embed", model, "--out", path, "--", TEXTS).out, "vectors.npy: f32[5, 6]\n");
    wk_weights *file = wk_weights_open(path, WK_AUTO, NULL);
    assert_close(wk_weights_get_raw(file, wk_weights_name_at(file, 0)), wanted, TOLERANCE);

    const char *at = WICK("embed", model, TEXTS).out;
    for (int i = 0; i < TEXT_COUNT * 6; i++) {
        char *end;
        assert_values_near(wk_select(wk_flatten(wanted, 0, 1), 0, i), TOLERANCE, strtod(at, &end));
        assert_int_equal(*end, i % 6 == 5 ? '\n' : ' ');
        at = end + 1;
    }
}

TEST(a_file_is_read_as_people_save_it) {
#define BYTES(text)                                                                                                    \
    { text, sizeof(text) - 1 }
    const struct {
        const char *bytes;
        size_t length;
    } files[] = {BYTES("good\nbad film\n"), BYTES("\xEF\xBB\xBFgood\r\nbad film"),
                 BYTES("\n\ngood\r \t\r\r\nbad film\n\n"),
                 BYTES("\xFF\xFEg\0o\0o\0d\0\r\0\n\0b\0a\0d\0 \0f\0i\0l\0m\0"),
                 BYTES("\xFE\xFF\0g\0o\0o\0d\0\n\0b\0a\0d\0 \0f\0i\0l\0m\0\n")};
    const char *model = tiny_folder(SENTENCE), *path = scratch_path("texts.txt");
    wk_tensor *wanted = wk_index_select(expected(SENTENCE, "embeddings"), 0, TENSOR(WK_I64, WK_DIMS(2), 1, 3));
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        write_whole(path, files[i].bytes, files[i].length);
        assert_close(embeddings_in(WICK("embed", model, "--file", path, "--json")), wanted, TOLERANCE);
        outcome piped = run(ARGUMENTS("embed", model, "--file", "-", "--json"), files[i].bytes, files[i].length);
        assert_close(embeddings_in(piped), wanted, TOLERANCE);
    }
    write_whole(path, "good\ncaf\xE9\n", 10);
    assert_complaint(WICK("embed", model, "--file", path), 1, "line 2");
    write_whole(path, " \n\n", 3);
    assert_complaint(WICK("embed", model, "--file", path), 1, "texts.txt holds no text");
}

TEST(classify_gives_the_scores_of_transformers) {
    const char *const texts[] = {TEXTS}, *const models[] = {RESNET, VIT};
    wk_config *json = json_of(WICK("classify", tiny_folder(DISTILBERT), "--text", TEXTS, "--json"), 0);
    wk_tensor *scores = wk_softmax(expected(DISTILBERT, "logits"), 1);
    for (int i = 0; i < TEXT_COUNT; i++)
        assert_labels(wk_config_at(json, "results", (size_t)i), texts[i], wk_select(scores, 0, i));
    for (size_t m = 0; m < COUNT_OF(models); m++) {
#define THRICE(x) x, x, x
        json = json_of(
            WICK("classify", tiny_folder(models[m]), THRICE(PICTURE), THRICE(PICTURE), THRICE(PICTURE), "--json"), 0);
        assert_int_equal(wk_config_count(json, "results"), 9);
        for (size_t i = 0; i < 9; i++)
            assert_labels(wk_config_at(json, "results", i), PICTURE,
                          wk_select(expected(models[m], "picture_scores"), 0, 0));
    }
}

TEST(images_of_other_sizes_and_bad_ones_do_not_stop_the_rest) {
    const char *model = tiny_copy(RESNET, NULL), *other = FIXTURES "/images/grey.jpg";
    assert_complaint(WICK("classify", model, PICTURE), 1, "has no preprocessor_config.json");
    put_file(model, "preprocessor_config.json",
             "{\"image_processor_type\": \"ViTImageProcessor\", \"do_resize\": false}");
    outcome result = WICK("classify", model, other, "absent.png", PICTURE, "--json");
    assert_holds(result.err, "absent.png");
    wk_config *json = json_of(result, 1);
    assert_int_equal(wk_config_count(json, "results"), 2);
    assert_string_equal(wk_config_string(wk_config_at(json, "results", 0), "input"), other);
    assert_labels(wk_config_at(json, "results", 1), PICTURE, wk_select(expected(RESNET, "picture_scores"), 0, 0));
}

TEST(the_wrong_verb_names_the_right_one) {
    const char *sentence = tiny_folder(SENTENCE), *text = tiny_folder(DISTILBERT), *image = tiny_folder(VIT);
    assert_complaint(WICK("run", sentence, "--prompt", "a"), 1, "use `wick embed`");
    assert_complaint(WICK("bench", image), 1, "use `wick classify`");
    assert_complaint(WICK("embed", tiny_folder("llama"), "a"), 1, "use `wick run`");
    assert_complaint(WICK("embed", image, "a"), 1, "use `wick classify`");
    assert_complaint(WICK("classify", sentence, "--text", "a"), 1, "no labels; use `wick embed`");
    assert_complaint(WICK("classify", text, PICTURE), 1, "give it with --text");
    assert_complaint(WICK("classify", image, "--text", "a"), 1, "reads images");
    assert_complaint(WICK("convert", image, "--out", scratch_path("vit.gguf")), 1, "the model_type is vit");

    assert_complaint(WICK("embed", sentence), 2, "give a TEXT or --file");
    assert_complaint(WICK("embed", sentence, "a", "--out", "vectors.csv"), 2, "--out must end in");
    assert_complaint(WICK("embed", sentence, "a", "--out", scratch_path("no/vectors.npy")), 1, "cannot write");
    assert_complaint(WICK("classify", image), 2, "give an IMAGE");
    assert_complaint(WICK("classify", image, PICTURE, "--pair", "a"), 2, "--pair goes with --text");
}

TEST(check_runs_encoders) {
    const char *const names[] = {SENTENCE, DISTILBERT, RESNET, VIT};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        wk_config *json = json_of(WICK("check", tiny_folder(names[i]), "--json"), 0);
        assert_int_equal(wk_config_count(json, "unused"), 0);
    }
    const char *folder = tiny_copy(VIT, NULL);
    edit_weights(folder, (weight_edit){.dropped = "cls_token"});
    outcome result = WICK("check", folder);
    assert_int_equal(result.status, 1);
    assert_holds(result.out, "vit.embeddings.cls_token");
    assert_holds(result.out, "memory needed for one image");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(embed_gives_the_vectors_of_sentence_transformers),
        CASE(a_file_is_read_as_people_save_it),
        CASE(classify_gives_the_scores_of_transformers),
        CASE(images_of_other_sizes_and_bad_ones_do_not_stop_the_rest),
        CASE(the_wrong_verb_names_the_right_one),
        CASE(check_runs_encoders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
