/* Activation functions. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

WK_END_DECLARATIONS
