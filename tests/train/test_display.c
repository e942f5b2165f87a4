/* What a run shows: the display on a terminal and elsewhere, and the plot. */
#define _XOPEN_SOURCE 700 /* NOLINT: for pseudo-terminals */
#include "support/support.h"
#include "train/display.h"
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void assert_holds(const char *text, const char *part) {
    if (!strstr(text, part)) fail_msg("no \"%s\" in:\n%s", part, text);
}

static wk_metrics step_with(double loss, const char *name, double value) {
    wk_metrics step = {.count = 1, .totals = {{loss, 1}, {value, 1}}};
    memcpy(step.names[1], name, strlen(name) + 1);
    return step;
}

/* What a terminal of this width gets from step 50 of 100, a validation, and the end. The loss has fallen 100, 10, 1. */
static const char *shown(wk_display kind, unsigned short columns) {
    int screen = posix_openpt(O_RDWR | O_NOCTTY), original = dup(STDERR_FILENO);
    assert_true(screen >= 0 && !grantpt(screen) && !unlockpt(screen));
    int terminal = open(ptsname(screen), O_RDWR | O_NOCTTY);
    assert_true(terminal >= 0 && !ioctl(terminal, TIOCSWINSZ, &(struct winsize){24, columns}));
    assert_true(!setenv("TERM", "xterm", 1) && !setenv("LC_ALL", "C", 1) && dup2(terminal, STDERR_FILENO) >= 0);

    display d;
    curve losses = {(point[]){{1, 100}, {2, 10}, {3, 1}}, 3};
    wk_metrics first = step_with(8, "accuracy", NAN), second = step_with(2, "accuracy", 0.5);
    display_start(&d, kind, 0);
    display_add_step(&d, &first, 100);
    display_add_step(&d, &second, 100);
    display_progress(&d, &(wk_fit_progress){50, 100, 0.5, 2, 0.1}, &losses, false);
    display_validating(&d);
    display_validation(&d, 50, &second, true);
    display_progress(&d, &(wk_fit_progress){100, 100, 1, 2, 0.1}, &losses, true);
    bool ended = write(terminal, "$", 1) == 1;
    assert_true(dup2(original, STDERR_FILENO) >= 0 && ended);

    buffer text = {0};
    for (char byte; read(screen, &byte, 1) == 1 && byte != '$';)
        if (byte != '\r') buffer_append_byte(&text, byte);
    close(terminal), close(screen), close(original);
    return wk_text_data(buffer_to_text(&text));
}

TEST(the_live_display_has_running_means_and_wipes_exactly_itself) {
    const char *text = shown(WK_DISPLAY_AUTO, 80);
    assert_holds(text, "       100 #  \n           #  \n        10 #. \n           ## \n         1 ##_\n");
    assert_holds(text, "=====.....");
    assert_holds(text, "  50%  ");
    /* The step before counts half in a run of 100: (8 / 2 + 2) / 1.5. A NaN is forgotten. */
    assert_holds(text, "step 50/100  epoch 0.50  loss 4.000  accuracy 0.5000  lr 0.1\nvalidating\n\033[8A\033[J"
                       "step 50  validation  loss 2.000  accuracy 0.5000  (best)\n");
    assert_holds(text, " spent  ");
}

TEST(no_live_line_wraps) {
    for (unsigned short columns = 12; columns < 70; columns += 7) {
        const char *line = shown(WK_DISPLAY_AUTO, columns);
        for (; *line != '\033'; line = strchr(line, '\n') + 1) assert_in_range(strcspn(line, "\n"), 1, columns - 1);
    }
}

TEST(lines_are_plain_and_none_is_silent) {
    const char *text = shown(WK_DISPLAY_LINES, 20);
    assert_holds(text, "step 100/100  epoch 1.00  loss 4.000  accuracy 0.5000  lr 0.1  ");
    assert_true(!strchr(text, '\033') && !strstr(text, "validating"));
    assert_string_equal(shown(WK_DISPLAY_NONE, 80), "");
}

static const char *plot_of(double first, double second, double third) {
    buffer image = {0};
    curves_plot(&(curve){(point[]){{0, first}, {1, second}, {2, third}}, 3}, &(curve){0}, &image);
    const char *text = wk_text_data(buffer_to_text(&image));
    assert_true(!strstr(text, "nan") && !strstr(text, "inf"));
    return text;
}

TEST(the_plot_turns_logarithmic_for_losses_that_fall_far) {
    const char *middle = " 386.0,202.0 ";
    assert_holds(plot_of(7, 4, 1), middle);
    assert_holds(plot_of(3, 0, -3), middle);
    assert_holds(plot_of(3, 0, -3), ">0<");
    assert_holds(plot_of(10, 1, 0.1), middle);
    assert_holds(plot_of(10, 1, 0.1), "log scale");
    assert_holds(plot_of(10, 1, 0.1), ">0.2<");
    assert_holds(plot_of(1e300, 1, 1e-300), middle);
    assert_holds(plot_of(1e300, 1, 1e-300), ">1<");
    assert_null(strstr(plot_of(10, 1, 0), "log scale"));
    assert_holds(plot_of(2, NAN, 2), "<polyline");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_live_display_has_running_means_and_wipes_exactly_itself),
        CASE(no_live_line_wraps),
        CASE(lines_are_plain_and_none_is_silent),
        CASE(the_plot_turns_logarithmic_for_losses_that_fall_far),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
