#include "base/file.h"
#include "support/support.h"

#define IMAGES FIXTURES "/images/"

static const char *const names[] = {"turned.jpg", "grey.jpg", "inks.jpg", "alpha.png"};

static buffer content_of(const char *name) {
    buffer content = {0};
    char *path = path_join(IMAGES, name);
    assert_ok(file_read_all(path, 1 << 20, &content, "test"));
    memory_free(path);
    return content;
}

static wk_tensor *pillows(const char *name) {
    return wk_weights_get_raw(wk_weights_open(IMAGES "expected.safetensors", WK_AUTO, NULL), name);
}

TEST(pixels_are_pillows) {
    assert_tensor(wk_image_read(IMAGES "turned.jpg"), WK_U8, WK_DIMS(3, 12, 9));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        buffer file = content_of(names[i]);
        assert_close(wk_image_decode(file.data, file.length), pillows(names[i]), 0);
        buffer_free(&file);
    }
}

/* Only the marker that ends a JPEG may be missing unnoticed, and then no pixel is. */
TEST(a_cut_file_is_refused) {
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        buffer file = content_of(names[i]);
        for (size_t length = 8; length < file.length; length++) {
            wk_tensor *image = wk_image_decode(file.data, length);
            if (wk_failed(image)) assert_refused(image, WK_ERROR_FORMAT, "is cut");
            else assert_close(image, pillows(names[i]), 0);
        }
        buffer_free(&file);
    }
}

TEST(a_changed_byte_gives_an_image_or_an_error) {
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        buffer file = content_of(names[i]);
        for (size_t at = 0; at < file.length; at++) {
            file.data[at] ^= 0x05;
            wk_tensor *image = wk_image_decode(file.data, file.length);
            if (wk_failed(image)) assert_refused(image, WK_ERROR_FORMAT, "the image is");
            else assert_int_equal(wk_size(image, 0), 3);
            wk_release(image);
            file.data[at] ^= 0x05;
        }
        buffer_free(&file);
    }
}

TEST(a_huge_picture_is_refused_from_its_header) {
    buffer file = content_of("turned.jpg");
    char *frame = file.data;
    while (memcmp(frame, "\xff\xc0", 2) != 0) frame++;
    memset(frame + 5, 0xf0, 4);
    assert_refused(wk_image_decode(file.data, file.length), WK_ERROR_LIMIT, "61680 by 61680 pixels");
    buffer_free(&file);
}

TEST(other_files_are_named) {
    assert_refused(wk_image_decode("GIF89a", 6), WK_ERROR_FORMAT, "is a GIF", "convert it");
    assert_refused(wk_image_decode("RIFF....WEBP", 12), WK_ERROR_FORMAT, "WebP");
    assert_refused(wk_image_decode(NULL, 0), WK_ERROR_FORMAT, "empty");
    assert_refused(wk_image_decode("words", 5), WK_ERROR_FORMAT, "neither a JPEG nor a PNG");
    assert_refused(wk_image_decode(NULL, 3), WK_ERROR_ARGUMENT, "NULL");
    assert_refused(wk_image_read(NULL), WK_ERROR_ARGUMENT, "NULL");
    assert_refused(wk_image_read("absent.png"), WK_ERROR_IO, "absent.png");
}

TEST(preprocessing_crops_pads_and_normalizes) {
    wk_tensor *image = wk_expand(TENSOR(WK_U8, WK_DIMS(1, 5), 10, 20, 30, 40, 50), WK_DIMS(3, 1, 5));
    wk_image_options o = WK_IMAGE_DEFAULTS;
    o.crop_height = o.crop_width = 2;
    o.rescale_factor = 0.5;
    o.mean[1] = 5, o.std[2] = 5;
    assert_values(wk_image_preprocess(image, &o), 0, 0, 10, 15, -5, -5, 5, 10, 0, 0, 2, 3);
    wk_image_options_init(&o, sizeof o);
    o.shortest_edge = -1;
    assert_refused(wk_image_preprocess(image, &o), WK_ERROR_ARGUMENT, "shortest_edge", "-1");
    o.shortest_edge = 3;
    assert_tensor(wk_image_preprocess(image, &o), WK_F32, WK_DIMS(3, 3, 15));
    assert_tensor(wk_image_preprocess(wk_to_device(image, wk_device_open("meta")), &o), WK_F32, WK_DIMS(3, 3, 15));

    o.shortest_edge = 10000;
    assert_refused(wk_image_preprocess(image, &o), WK_ERROR_LIMIT, "50000 by 10000");
    o.height = 4;
    assert_refused(wk_image_preprocess(image, &o), WK_ERROR_ARGUMENT, "height and width");
    assert_refused(wk_image_preprocess(wk_select(image, 0, 0), NULL), WK_ERROR_SHAPE, "(3, height, width)");
}

static wk_error *load(wk_image_options *options, const char *json) {
    assert_ok(file_write_all(scratch_path("preprocessor_config.json"), json, strlen(json), "test"));
    return wk_image_options_load(options, scratch_path(""));
}

TEST(settings_are_read_or_refused_by_name) {
    wk_image_options o = WK_IMAGE_DEFAULTS;
    assert_refused(wk_image_options_load(&o, scratch_path("")), WK_ERROR_IO, "has no preprocessor_config.json");
    assert_ok(load(&o, "{\"image_processor_type\": \"ViTImageProcessor\", \"size\": [3, 5]}"));
    assert_true(o.height == 3 && o.width == 5);
    assert_ok(load(&o, "{\"feature_extractor_type\": \"ConvNextFeatureExtractor\", \"size\": 224}"));
    assert_refused(load(&o, "{\"image_processor_type\": \"ViTMatteImageProcessor\"}"), WK_ERROR_FORMAT, "ViTMatte");
    assert_refused(load(&o, "{}"), WK_ERROR_FORMAT, "image_processor_type");
    static const char *const refused[][2] = {
        {"resample", "5"}, {"size", "0"}, {"size", "{\"longest_edge\": 9}"}, {"image_mean", "[1]"}, {"do_pad", "true"}};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        char *json =
            path_format("{\"image_processor_type\": \"ViTImageProcessor\", \"%s\": %s}", refused[i][0], refused[i][1]);
        assert_refused(load(&o, json), WK_ERROR_FORMAT, refused[i][0]);
        memory_free(json);
    }
    assert_true(o.shortest_edge == 256 && o.crop_width == 224 && o.resample == WK_INTERPOLATE_BICUBIC);
}

static const void *read_and_prepare(void *paths) {
    const char *folder = ((const char **)paths)[0], *path = ((const char **)paths)[1];
    wk_image_options o = WK_IMAGE_DEFAULTS;
    wk_error *error = wk_image_options_load(&o, folder);
    return error ? (void *)error : wk_image_preprocess(wk_image_read(path), &o);
}

TEST(any_allocation_may_fail) {
    wk_image_options o = WK_IMAGE_DEFAULTS;
    assert_ok(load(&o, "{\"image_processor_type\": \"DeiTImageProcessor\", \"size\": 8, \"crop_size\": 6}"));
    assert_true(sweep_faults(FAULT_ALLOCATE, read_and_prepare, (const char *[]){scratch_path(""), IMAGES "alpha.png"}) >
                20);
    assert_true(
        sweep_faults(FAULT_ALLOCATE, read_and_prepare, (const char *[]){scratch_path(""), IMAGES "turned.jpg"}) > 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(pixels_are_pillows),
        CASE(a_cut_file_is_refused),
        CASE(a_changed_byte_gives_an_image_or_an_error),
        CASE(a_huge_picture_is_refused_from_its_header),
        CASE(other_files_are_named),
        CASE(preprocessing_crops_pads_and_normalizes),
        CASE(settings_are_read_or_refused_by_name),
        CASE(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
