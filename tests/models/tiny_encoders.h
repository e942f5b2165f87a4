/* The tiny encoders of tests/fixtures/make_encoders.py, by the names that tiny.h takes, and the texts they were given.
 */
#pragma once
#include "models/tiny.h"

#define SENTENCE "../encoders/sentence"
#define DISTILBERT "../encoders/distilbert"
#define RESNET "../encoders/resnet"
#define VIT "../encoders/vit"

#define PICTURE (FIXTURES "/encoders/picture.png")
#define TEXTS                                                                                                          \
    "The cat sat.", "good", "A dog ran on the na\xC3\xAFve mat, and the film: bad.", "bad film",                       \
        "the dog sat on the cat"
enum { TEXT_COUNT = 5 };
