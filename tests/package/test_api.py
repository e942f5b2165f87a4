"""The checks of tools/api fail when they should. Each test changes a copy of the headers. Run with unittest."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from tools.api import interface, reference

ROOT = Path(__file__).resolve().parents[2]
NEW = "WK_END_DECLARATIONS"

# The header, what is replaced and by what, and a part of the entry that is then reported as removed or changed.
BREAKS = [
    ("device.h", "WK_API void wk_memory_trim(const wk_device *device);", "", "wk_memory_trim"),
    ("device.h", "size_t wk_memory_peak(", "int wk_memory_peak(", "wk_memory_peak"),
    ("device.h", "wk_device_name_at(size_t index)", "wk_device_name_at(int index)", "wk_device_name_at"),
    (
        "error.h",
        "const char *message, void *user)",
        "const char *message, int level, void *user)",
        "wk_set_log_function",
    ),
    ("nn.h", "(*wk_activation)(const wk_tensor *input)", "(*wk_activation)(wk_tensor *input)", "wk_activation("),
    ("types.h", "WK_F64 = 15", "WK_F64 = 24", "WK_F64 = 15"),
    ("types.h", "WK_Q6_K = 23,", "", "WK_Q6_K = 23"),
    ("types.h", "WK_MAX_RANK 16", "WK_MAX_RANK 8", "WK_MAX_RANK = 16"),
    ("types.h", "((wk_dims){-1, {0}})", "((wk_dims){-2, {0}})", "WK_ALL_DIMS"),
    ("model.h", "WK_NO_LABEL = -100", "WK_NO_LABEL = -1", "WK_NO_LABEL = -100"),
    ("indexing.h", "#define WK_PICK(", "#define WK_TAKE(", "WK_PICK"),
    ("base.h", "X(wk_cluster)", "X(wk_group)", "handle wk_cluster"),
    ("optimizer.h", "lr, momentum, dampening", "lr, dampening, momentum", "wk_sgd_options, field 2"),
    ("optimizer.h", "lr, momentum, dampening", "lr, extra, momentum, dampening", "wk_sgd_options, field 2"),
    ("optimizer.h", "(wk_sgd_options), 1e-3", "(wk_sgd_options), 1e-2", "wk_sgd_options, field 1"),
    ("hub.h", "bool (*progress)", "void (*progress)", "(*progress)"),
    ("generation.h", "} wk_token;", "double score;\n} wk_token;", "struct wk_token ends"),
]
ADDITIONS = [
    ("device.h", NEW, f"/** New. */\nWK_API int wk_new(void);\n\n{NEW}", "function int wk_new()"),
    ("types.h", "WK_Q6_K = 23,", "WK_Q6_K = 23, WK_Q2_K = 24,", "WK_Q2_K = 24"),
    ("optimizer.h", "} wk_sgd_options;", "double extra;\n} wk_sgd_options;", "field 6: double extra"),
    ("training.h", "} wk_fit_progress;", "double extra;\n} wk_fit_progress;", "field 6: double extra"),
]
OTHER_FAULTS = [
    ("optimizer.h", "} wk_sgd_options;", "int32_t flag;\n} wk_sgd_options;", "wk_sgd_options has padding at its end"),
    (
        "optimizer.h",
        NEW,
        f"WK_API void wk_new(wk_sgd_options options);\n{NEW}",
        "wk_new holds a wk_sgd_options by value",
    ),
    ("base.h", "WK_VERSION_PATCH ", "WK_VERSION_PATCH 9", "but its three parts make"),
    ("device.h", NEW, f"typedef int wk_count;\n{NEW}", "wk_count is declared in a form"),
]
UNCOMMENTED = {"WK_API int wk_new(void);": "wk_new", "typedef enum { WK_A } wk_e;": "wk_e", "#define WK_B 1": "WK_B"}


class Checks(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.list = self.root / interface.LIST
        self.list.parent.mkdir(parents=True)
        shutil.copytree(ROOT / "include", self.root / "include")
        shutil.copy(ROOT / interface.LIST, self.list)

    def replace(self, header, old, new):
        path = self.root / "include" / "wick" / header
        self.assertIn(old, path.read_text())
        path.write_text(path.read_text().replace(old, new))

    def commit(self):
        git = ["git", "-C", self.root, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
            subprocess.run([*git, *arguments], check=True)

    def assert_fault(self, *parts, checker=interface):
        self.assertTrue(any(all(part in fault for part in parts) for fault in checker.faults(self.root)), parts)

    def test_a_change_fails_even_after_the_list_is_added_to(self):
        for header, old, new, entry in BREAKS:
            with self.subTest(entry):
                self.setUp()
                self.replace(header, old, new)
                interface.add_new_entries(self.root)
                self.assert_fault("removed or changed", entry)

    def test_an_addition_fails_until_it_is_listed(self):
        for header, old, new, entry in ADDITIONS:
            with self.subTest(entry):
                self.setUp()
                self.replace(header, old, new)
                self.assert_fault("./dev api adds it", entry)
                interface.add_new_entries(self.root)
                self.assertEqual(list(interface.faults(self.root)), [])

    def test_what_could_not_grow_later_fails(self):
        for header, old, new, message in OTHER_FAULTS:
            with self.subTest(message):
                self.setUp()
                self.replace(header, old, new)
                self.assert_fault(message)

    def test_the_list_may_lose_a_line_only_before_the_first_release(self):
        self.list.unlink()
        interface.add_new_entries(self.root)
        self.commit()
        self.replace("device.h", "wk_memory_trim(", "wk_trim(")
        self.list.unlink()
        interface.add_new_entries(self.root)
        self.assertEqual(list(interface.faults(self.root)), [])

        self.list.write_text(self.list.read_text() + "release 1.0.0\n")
        self.commit()
        self.assertEqual(list(interface.faults(self.root)), [])
        self.replace("device.h", "wk_trim(", "wk_shrink(")
        self.list.unlink()
        interface.add_new_entries(self.root)
        self.commit()
        self.assert_fault("gone from", "wk_trim(")
        self.assert_fault("gone from", "release 1.0.0")

    def test_the_reference_must_be_current_and_each_declaration_commented(self):
        reference.write(self.root)
        self.assertEqual(list(reference.faults(self.root)), [])
        self.replace("device.h", "Starts the peak again", "Restarts the peak")
        self.assert_fault("device.md is not what the headers give", checker=reference)
        for declaration, name in UNCOMMENTED.items():
            self.replace("device.h", NEW, f"{declaration}\n\n{NEW}")
            self.assert_fault(f"device.h: {name} has no comment", checker=reference)
