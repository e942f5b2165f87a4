/* Copies that repeat, reverse, pad or mask a tensor's elements. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

WK_END_DECLARATIONS
