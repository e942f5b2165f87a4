/* wick devices: lists the devices, and says why one cannot be used. */
#include "arguments.h"
#include "json.h"
#include "output.h"
#include "verbs.h"
#include <string.h>

/* The reason starts by saying that the device is unavailable. */
static const char *cause_of(const wk_device *failed) {
    const char *reason = wk_error_reason(failed), *colon = strstr(reason, ": ");
    return colon ? colon + 2 : reason;
}

static void print_device(const char *name, bool json) {
    wk_device *device = wk_device_open(name);
    bool available = !wk_failed(device);
    const char *description = available ? wk_text_data(wk_device_description(device)) : cause_of(device);
    if (json) {
        json_begin_object(NULL);
        json_string("name", name);
        json_bool("available", available);
        json_string("description", description);
        if (available) json_string("preferred_dtype", wk_dtype_name(wk_device_preferred_dtype(device)));
        json_end_object();
    } else {
        printf("%-8s %s", name, available ? "" : "unavailable: ");
        print_name(description, 0);
        putchar('\n');
    }
}

int verb_devices(int count, char **arguments) {
    const char *name = NULL;
    bool json = false;
    const option options[] = {
        {"--device", "NAME", "show this one alone, such as best, and fail if it is unavailable", .text = &name},
        JSON_OPTION(&json),
    };
    const syntax devices = {"devices", NULL, "Lists the devices that --device takes.", options, COUNT_OF(options)};
    int status;
    if (!parse_arguments(&devices, count, arguments, NULL, &status)) return status;
    wk_device *chosen = name ? wk_device_open(name) : NULL;
    if (chosen && wk_failed(chosen)) return report_failure(chosen);
    if (json) {
        json_begin_object(NULL);
        json_begin_array("devices");
    }
    if (chosen) print_device(wk_device_name(chosen), json);
    for (size_t i = 0; !chosen && wk_device_name_at(i); i++) print_device(wk_device_name_at(i), json);
    if (json) {
        json_end_array();
        json_end_object();
    }
    return STATUS_OK;
}
