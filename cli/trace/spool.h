// Writing behind. A file system now and then takes longer over one write than a busy target takes
// to fill its channel, so a thread does the writing, in the order in which it was asked for.
#pragma once

#include <sys/types.h>

// After a write that was cut short at `written` bytes: the size at which that file is sound.
typedef off_t spool_mender(int fd, off_t offset, const char *data, size_t size, size_t written);

struct spool *spool_create(spool_mender *mend);
// Waits for all that was asked for. Returns an errno value.
int spool_destroy(struct spool *spool);

// It takes a copy, and waits only if 64 MiB are waiting. After a failure nothing more is written.
void spool_write(struct spool *spool, int fd, off_t offset, const char *data, size_t size);
// The errno value of the failure, if there has been one so far.
int spool_error(const struct spool *spool);
