/* JSON settings, such as a model's config.json. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

WK_END_DECLARATIONS
