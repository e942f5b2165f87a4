/* The cluster's transport: MPI, or nothing. */
#include "train/transport.h"
#include "base/integers.h"
#include "base/memory.h"
#include <stdlib.h>

#define OP "cluster"

/* How many processes the launcher says that it started: Open MPI's, MPICH's or Slurm's. */
static long launched_count(void) {
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value) return strtol(value, NULL, 10);
    }
    return 1;
}

#ifdef WICK_HAVE_MPI
#include <mpi.h>

enum { PIECE = 1 << 27 }; /* MPI counts in int */

static MPI_Comm ours; /* a copy of the world, whose errors are returned and whose messages are not the program's */
static int members;   /* clusters that are open */
static bool started_here;

static void *checked(int code) {
    if (code == MPI_SUCCESS) return NULL;
    char text[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_string(code, text, &(int){0});
    return fail(WK_ERROR_IO, OP, "MPI failed: %s", text);
}

static void *start(void) {
    int running, ended;
    MPI_Initialized(&running);
    MPI_Finalized(&ended);
    if (ended)
        return fail(WK_ERROR_ARGUMENT, OP, "MPI has ended and cannot start again: keep one cluster for the whole run");
    void *failure = running ? NULL : checked(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &(int){0}));
    started_here |= !running && !failure;
    if (!failure) failure = checked(MPI_Comm_dup(MPI_COMM_WORLD, &ours));
    return failure ? failure : checked(MPI_Comm_set_errhandler(ours, MPI_ERRORS_RETURN));
}

void *transport_join(int *rank, int *size) {
    int running;
    MPI_Initialized(&running);
    *rank = 0;
    *size = 1;
    if (!running && launched_count() <= 1) return NULL;
    void *failure = members ? NULL : start();
    if (failure) return failure;
    members++;
    MPI_Comm_rank(ours, rank);
    MPI_Comm_size(ours, size);
    if (*size == 1) transport_leave();
    return NULL;
}

void transport_leave(void) {
    int ended;
    MPI_Finalized(&ended);
    if (--members || ended) return;
    MPI_Comm_free(&ours);
    if (started_here) MPI_Finalize();
}

void *transport_sum(void *data, size_t count, wk_dtype dtype) {
    MPI_Datatype type = dtype == WK_F32 ? MPI_FLOAT : dtype == WK_F64 ? MPI_DOUBLE : MPI_INT64_T;
    void *failure = NULL;
    for (size_t at = 0; !failure && at < count; at += PIECE)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): MPI_IN_PLACE */
        failure = checked(MPI_Allreduce(MPI_IN_PLACE, (char *)data + at * wk_dtype_size(dtype),
                                        (int)smaller((int64_t)(count - at), PIECE), type, MPI_SUM, ours));
    return failure;
}

void *transport_broadcast(void *data, size_t bytes) {
    void *failure = NULL;
    for (size_t at = 0; !failure && at < bytes; at += PIECE)
        failure = checked(MPI_Bcast((char *)data + at, (int)smaller((int64_t)(bytes - at), PIECE), MPI_BYTE, 0, ours));
    return failure;
}
#else
static void *absent(void) {
    return fail(WK_ERROR_DEVICE, OP,
                "this is one of %ld processes, which would each train alone: build wick with -DWICK_MPI=ON",
                launched_count());
}

void *transport_join(int *rank, int *size) {
    *rank = 0;
    *size = 1;
    return launched_count() > 1 ? absent() : NULL;
}

void transport_leave(void) {}

void *transport_sum(void *data, size_t count, wk_dtype dtype) {
    (void)data, (void)count, (void)dtype;
    return absent();
}

void *transport_broadcast(void *data, size_t bytes) {
    (void)data, (void)bytes;
    return absent();
}
#endif
