/* The devices that always exist. */
#pragma once
#include "tensor/backend.h"

extern device cpu_device, meta_device;

/* The device behind a sound handle; NULL is the CPU. */
static inline device *device_or_cpu(const wk_device *held) { return held ? handle_object(held) : &cpu_device; }
