/* An OpenCL library that passes its calls to the real one, but for one fault.
 *
 * With FAULT=kernel:3, the third kernel is accepted and never runs, and only its event says so. The other kinds are
 * write, read and fill. With FAULT=hasty, the compiler takes liberties with arithmetic. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CL_OUT_OF_RESOURCES = -5, CL_QUEUE_CONTEXT = 0x1090 };

int clGetCommandQueueInfo(void *queue, uint32_t name, size_t size, void *value, size_t *found);
void *clCreateUserEvent(void *context, int *error);
int clSetUserEventStatus(void *event, int status);

#define REAL(name) ((__typeof__(&name))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))

static int fails(const char *kind, int *count, void *queue, void **event) {
    char own[32];
    snprintf(own, sizeof own, "%s:%d", kind, ++*count);
    if (strcmp(own, getenv("FAULT"))) return 0;
    void *context;
    clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    if (event) clSetUserEventStatus(*event = clCreateUserEvent(context, NULL), CL_OUT_OF_RESOURCES);
    return 1;
}

#define COMMAND(name, kind, parameters, ...) \
    int name parameters { \
        static int count; \
        return fails(kind, &count, queue, event) ? 0 : REAL(name)(queue, __VA_ARGS__, waits, list, event); \
    }
#define WITH(...) (void *queue, __VA_ARGS__, uint32_t waits, void *list, void **event)

COMMAND(clEnqueueNDRangeKernel, "kernel", WITH(void *kernel, uint32_t axes, void *offset, void *items, void *group),
        kernel, axes, offset, items, group)
COMMAND(clEnqueueWriteBuffer, "write", WITH(void *buffer, uint32_t blocks, size_t offset, size_t size, void *bytes),
        buffer, blocks, offset, size, bytes)
COMMAND(clEnqueueReadBuffer, "read", WITH(void *buffer, uint32_t blocks, size_t offset, size_t size, void *bytes),
        buffer, blocks, offset, size, bytes)
COMMAND(clEnqueueFillBuffer, "fill", WITH(void *buffer, void *pattern, size_t period, size_t offset, size_t size),
        buffer, pattern, period, offset, size)

int clBuildProgram(void *program, uint32_t count, void *devices, const char *options, void *notify, void *data) {
    if (!strcmp(getenv("FAULT"), "hasty")) options = "-cl-fast-relaxed-math";
    return REAL(clBuildProgram)(program, count, devices, options, notify, data);
}
