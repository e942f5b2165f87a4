/* preprocessor_config.json. What it leaves out has the default of the class of transformers that it names. */
#include "base/options.h"
#include "image/picture.h"
#include <string.h>

#define OP "image_options_load"
#define FILE_NAME "preprocessor_config.json"

enum { PILLOW_BILINEAR = 2, PILLOW_BICUBIC = 3, MOST_SIDE = 1 << 14 };

typedef struct {
    const char *prefix;     /* of the class's name */
    const char *model_type; /* that it serves when the file names no class */
    int64_t size, resample;
    bool square;  /* a lone size is both sides, and not the shorter one */
    bool crops;   /* by default */
    bool by_part; /* the size is that of a crop which keeps crop_pct of the shorter side */
} processor;

static const processor processors[] = {
    {"ViT", "vit", 224, PILLOW_BILINEAR, .square = true},
    {"DeiT", "deit", 256, PILLOW_BICUBIC, .square = true, .crops = true},
    {"ConvNext", "resnet", 384, PILLOW_BICUBIC, .by_part = true},
};

static const char *class_key(const wk_config *config) {
    static const char *const keys[] = {"image_processor_type", "feature_extractor_type"};
    return wk_config_has(config, keys[0]) ? keys[0] : wk_config_has(config, keys[1]) ? keys[1] : NULL;
}

/* `model` is config.json, or NULL. */
static const processor *find_processor(const wk_config *config, const wk_config *model) {
    const char *key = class_key(config), *name = key ? wk_config_string(config, key) : NULL;
    const char *type = model ? wk_config_string_or(model, "model_type", "") : "";
    for (const processor *p = processors; p < processors + COUNT_OF(processors); p++) {
        size_t length = strlen(p->prefix);
        if (!name ? strcmp(type, p->model_type) == 0
                  : strncmp(name, p->prefix, length) == 0 &&
                        (strncmp(name + length, "Image", 5) == 0 || strncmp(name + length, "Feature", 7) == 0))
            return p;
    }
    wk_config_refuse(config, key ? key : "image_processor_type", "wick has the processors of ViT, DeiT and ConvNext");
    return processors;
}

static int64_t read_side(const wk_config *config, const char *key) {
    int64_t side = wk_config_int(config, key);
    if (side >= 1 && side <= MOST_SIDE) return side;
    wk_config_refuse(config, key, "it must be from 1 to 16384");
    return 1;
}

typedef struct {
    int64_t height, width, shortest_edge;
} extent;

static extent read_extent(const wk_config *config, const char *key, int64_t fallback, bool square) {
    wk_config_kind kind = wk_config_kind_of(config, key);
    if (kind == WK_CONFIG_LIST && wk_config_count(config, key) == 2)
        return (extent){read_side(wk_config_at(config, key, 0), NULL), read_side(wk_config_at(config, key, 1), NULL),
                        0};
    if (kind != WK_CONFIG_OBJECT) {
        int64_t side = kind == WK_CONFIG_ABSENT ? fallback : read_side(config, key);
        return square ? (extent){side, side, 0} : (extent){0, 0, side};
    }
    const wk_config *sizes = wk_config_sub(config, key);
    if (wk_config_has(sizes, "longest_edge") || wk_config_has(sizes, "max_height"))
        wk_config_refuse(config, key, "wick takes a height and a width, or a shortest_edge alone");
    if (wk_config_has(sizes, "shortest_edge")) return (extent){0, 0, read_side(sizes, "shortest_edge")};
    return (extent){read_side(sizes, "height"), read_side(sizes, "width"), 0};
}

static void read_resizing(const wk_config *config, const processor *kind, wk_image_options *o) {
    static const wk_interpolation filters[] = {WK_INTERPOLATE_NEAREST_EXACT, WK_INTERPOLATE_LANCZOS,
                                               WK_INTERPOLATE_BILINEAR, WK_INTERPOLATE_BICUBIC};
    int64_t filter = wk_config_int_or(config, "resample", kind->resample);
    if (filter >= 0 && filter < (int64_t)COUNT_OF(filters)) o->resample = filters[filter];
    else wk_config_refuse(config, "resample", "wick has nearest (0), lanczos (1), bilinear (2) and bicubic (3)");

    extent size = read_extent(config, "size", kind->size, kind->square);
    o->height = size.height, o->width = size.width, o->shortest_edge = size.shortest_edge;
    if (!kind->by_part) return;
    double part = wk_config_float_or(config, "crop_pct", 224.0 / 256);
    if (!size.shortest_edge) wk_config_refuse(config, "size", "this processor needs a shortest_edge");
    else if (size.shortest_edge >= 384) o->height = o->width = size.shortest_edge;
    else if (!(part >= 0.01 && part <= 100)) wk_config_refuse(config, "crop_pct", "it must be from 0.01 to 100");
    else {
        o->crop_height = o->crop_width = size.shortest_edge;
        o->shortest_edge = (int64_t)((double)size.shortest_edge / part);
    }
}

static void read_cropping(const wk_config *config, wk_image_options *o) {
    if (o->crop_height) wk_config_refuse(config, "do_center_crop", "this processor has already cropped the image");
    extent crop = read_extent(config, "crop_size", 224, true);
    if (!crop.height) wk_config_refuse(config, "crop_size", "it must be a height and a width");
    o->crop_height = crop.height, o->crop_width = crop.width;
}

static void read_channels(const wk_config *config, const char *key, double *values) {
    bool listed = wk_config_kind_of(config, key) == WK_CONFIG_LIST;
    if (listed && wk_config_count(config, key) != 3) wk_config_refuse(config, key, "it must have three channels");
    for (size_t c = 0; c < 3; c++)
        values[c] = listed ? wk_config_float(wk_config_at(config, key, c), NULL) : wk_config_float_or(config, key, 0.5);
}

static void *load(wk_image_options *options, const char *model) {
    if (!options || !model) return fail(WK_ERROR_ARGUMENT, OP, "%s is NULL", options ? "model" : "options");
    wk_image_options o = WK_IMAGE_DEFAULTS, given;
    void *failure = options_read(&given, sizeof given, options, OP);
    if (failure) return failure;
    wk_text *path = wk_hub_file(model, FILE_NAME, NULL);
    if (!path) return fail(WK_ERROR_IO, OP, "%s has no " FILE_NAME ", which says how to prepare its images", model);
    if (is_failure(path)) return path;

    const wk_config *config = wk_config_open(wk_text_data(path));
    path = class_key(config) ? NULL : wk_hub_file(model, "config.json", NULL);
    const wk_config *of_model = !path || is_failure(path) ? (void *)path : wk_config_open(wk_text_data(path));
    if (is_failure(of_model)) return (void *)of_model;
    const processor *kind = find_processor(config, of_model);
    if (wk_config_bool_or(config, "do_resize", true)) read_resizing(config, kind, &o);
    if (wk_config_bool_or(config, "do_center_crop", kind->crops)) read_cropping(config, &o);
    if (wk_config_bool_or(config, "do_pad", false)) wk_config_refuse(config, "do_pad", "wick does not pad images");
    bool rescales = wk_config_bool_or(config, "do_rescale", true);
    o.rescale_factor = rescales ? wk_config_float_or(config, "rescale_factor", o.rescale_factor) : 1;
    if (wk_config_bool_or(config, "do_normalize", true)) {
        read_channels(config, "image_mean", o.mean);
        read_channels(config, "image_std", o.std);
    }
    if (!(failure = wk_config_check(config))) options_init(options, options->size, &o);
    return failure;
}

wk_error *wk_image_options_load(wk_image_options *options, const char *model) {
    wk_scope scope = wk_scope_begin();
    return scope_return_error(scope, load(options, model));
}
