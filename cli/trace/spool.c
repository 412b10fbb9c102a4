#include "cli/trace/spool.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/message.h"
#include "libattach/base/thread.h"

#define MAX_WAITING_BYTES ((size_t)64 << 20)

struct piece {
	struct piece *next;
	int fd;
	off_t offset;
	size_t size;
	char data[];
};

struct spool {
	spool_mender *mend;
	_Atomic int error;
	bool has_thread; // Without one, each write is done at once.
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t changed; // The two threads never wait at the same time.
	struct piece *first, *last;
	size_t waiting_bytes;
	bool closing;
};

static int write_piece(const struct spool *spool, const struct piece *piece)
{
	for (size_t done = 0; done < piece->size;) {
		ssize_t length = pwrite(piece->fd, piece->data + done, piece->size - done,
					piece->offset + (off_t)done);
		if (length < 0 && errno != EINTR) {
			int error = errno;
			off_t sound = spool->mend(piece->fd, piece->offset, piece->data,
						  piece->size, done);
			return sound >= 0 && ftruncate(piece->fd, sound) < 0 ? errno : error;
		}
		if (length > 0)
			done += (size_t)length;
	}
	return 0;
}

static void finish_piece(struct spool *spool, struct piece *piece)
{
	if (!spool->error)
		spool->error = write_piece(spool, piece);
	free(piece);
}

// Returns NULL at the end.
static struct piece *take(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);
	while (!spool->first && !spool->closing)
		pthread_cond_wait(&spool->changed, &spool->lock);
	struct piece *piece = spool->first;
	if (piece) {
		spool->first = piece->next;
		spool->waiting_bytes -= piece->size;
	}
	pthread_mutex_unlock(&spool->lock);
	pthread_cond_signal(&spool->changed);
	return piece;
}

static void *run(void *spool)
{
	for (struct piece *piece; (piece = take(spool));)
		finish_piece(spool, piece);
	return NULL;
}

struct spool *spool_create(spool_mender *mend)
{
	struct spool *spool = allocate(sizeof(*spool));
	*spool = (struct spool){ mend, .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER };
	spool->has_thread = thread_start(run, spool, &spool->thread) == 0;
	return spool;
}

int spool_destroy(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);
	spool->closing = true;
	pthread_mutex_unlock(&spool->lock);
	pthread_cond_signal(&spool->changed);
	if (spool->has_thread)
		pthread_join(spool->thread, NULL);
	int error = spool->error;
	free(spool);
	return error;
}

void spool_write(struct spool *spool, int fd, off_t offset, const char *data, size_t size)
{
	if (!size)
		return;
	struct piece *piece = malloc(sizeof(*piece) + size);
	if (!piece)
		message_out_of_memory();
	*piece = (struct piece){ NULL, fd, offset, size };
	memcpy(piece->data, data, size);
	if (!spool->has_thread) {
		finish_piece(spool, piece);
		return;
	}
	pthread_mutex_lock(&spool->lock);
	while (spool->waiting_bytes >= MAX_WAITING_BYTES)
		pthread_cond_wait(&spool->changed, &spool->lock);
	*(spool->first ? &spool->last->next : &spool->first) = piece;
	spool->last = piece;
	spool->waiting_bytes += size;
	pthread_mutex_unlock(&spool->lock);
	pthread_cond_signal(&spool->changed);
}

int spool_error(const struct spool *spool)
{
	return spool->error;
}
