// SPDX-License-Identifier: GPL-2.0-only
/*
 * Ten system-call workloads in the manner of LMBench's latency rows. Prints
 * "name ticks-per-operation" for each. Under QEMU's -icount shift=0 a tick of
 * the time-stamp counter is one instruction; the "calibration" row shows it.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#define BATCHES 11
#define FILE_NAME "/tmp/workload"
#define FILE_PAGES 16
#define PAGE_BYTES 4096L
#define SELECT_FDS 10

static int zero_fd, null_fd, file_fd;
static int to_peer, from_peer;
static int select_limit;
static fd_set select_fds;
static pid_t self, peer;

static long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void calibration(void)
{
	unsigned int count = 5000;

	asm volatile("1: dec %0; jnz 1b" : "+r"(count));
}

static void null_call(void)
{
	getppid();
}

static void read_write(void)
{
	char byte;

	must(read(zero_fd, &byte, 1), "read");
	must(write(null_fd, &byte, 1), "write");
}

static void stat_file(void)
{
	struct stat status;

	must(stat(FILE_NAME, &status), "stat");
}

static void open_close(void)
{
	close((int)must(open(FILE_NAME, O_RDONLY), "open"));
}

static void select_files(void)
{
	struct timeval no_wait = { 0 };
	fd_set fds = select_fds;

	must(select(select_limit, NULL, &fds, NULL, &no_wait), "select");
}

static void round_trip(void)
{
	char byte = 0;

	if (write(to_peer, &byte, 1) != 1 || read(from_peer, &byte, 1) != 1)
		errx(1, "the peer did not answer");
}

static void on_signal(int number)
{
	(void)number;
}

static void catch_signal(void)
{
	must(kill(self, SIGUSR1), "kill");
}

static void map_and_fault(void)
{
	const size_t size = FILE_PAGES * PAGE_BYTES;
	char *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_fd, 0);

	if (map == MAP_FAILED)
		err(1, "mmap");
	for (size_t offset = 0; offset < size; offset += PAGE_BYTES)
		((volatile char *)map)[offset] = 1;
	must(munmap(map, size), "munmap");
}

static void fork_exit(void)
{
	pid_t child = (pid_t)must(fork(), "fork");

	if (!child)
		_exit(0);
	must(waitpid(child, NULL, 0), "waitpid");
}

static void start_peer(int input, int output)
{
	char byte;

	peer = (pid_t)must(fork(), "fork");
	if (peer)
		return;
	while (read(input, &byte, 1) == 1)
		must(write(output, &byte, 1), "write");
	_exit(0);
}

static void stop_peer(void)
{
	must(kill(peer, SIGKILL), "kill");
	must(waitpid(peer, NULL, 0), "waitpid");
}

static void start_pipe_peer(void)
{
	int there[2], back[2];

	must(pipe(there), "pipe");
	must(pipe(back), "pipe");
	to_peer = there[1];
	from_peer = back[0];
	start_peer(there[0], back[1]);
}

static void start_socket_peer(void)
{
	int ends[2];

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	to_peer = ends[0];
	from_peer = ends[0];
	start_peer(ends[1], ends[1]);
}

static int compare_ticks(const void *left, const void *right)
{
	unsigned long a = *(const unsigned long *)left, b = *(const unsigned long *)right;

	return (a > b) - (a < b);
}

/* A batch is long enough to include deferred work, such as RCU callbacks. */
static void measure(const char *name, void (*operation)(void), int repeats)
{
	unsigned long ticks[BATCHES], median;

	for (int batch = 0; batch < BATCHES; batch++) {
		unsigned long start = __rdtsc();

		for (int i = 0; i < repeats; i++)
			operation();
		ticks[batch] = __rdtsc() - start;
	}
	qsort(ticks, BATCHES, sizeof(*ticks), compare_ticks);
	median = ticks[BATCHES / 2];
	printf("%s %.1f\n", name, (double)median / repeats);
}

static void prepare(void)
{
	const struct sigaction action = { .sa_handler = on_signal };
	const struct sched_param no_priority = { 0 };

	/* Otherwise chance decides whether a woken peer preempts us, and counts vary. */
	must(sched_setscheduler(0, SCHED_BATCH, &no_priority), "sched_setscheduler");
	self = getpid();
	must(sigaction(SIGUSR1, &action, NULL), "sigaction");
	zero_fd = (int)must(open("/dev/zero", O_RDONLY), "/dev/zero");
	null_fd = (int)must(open("/dev/null", O_WRONLY), "/dev/null");
	file_fd = (int)must(open(FILE_NAME, O_RDWR | O_CREAT, 0600), FILE_NAME);
	must(ftruncate(file_fd, FILE_PAGES * PAGE_BYTES), "ftruncate");
	for (int i = 0; i < SELECT_FDS; i++) {
		int fd = (int)must(dup(file_fd), "dup");

		FD_SET(fd, &select_fds);
		select_limit = fd + 1;
	}
}

int main(void)
{
	/* Output would raise serial interrupts in the middle of the next workload. */
	setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
	prepare();

	measure("calibration", calibration, 100);
	measure("null-call", null_call, 2000);
	measure("read-write", read_write, 2000);
	measure("stat", stat_file, 2000);
	measure("open-close", open_close, 4000);
	measure("select", select_files, 2000);
	start_pipe_peer();
	measure("pipe", round_trip, 500);
	stop_peer();
	start_socket_peer();
	measure("unix-socket", round_trip, 500);
	stop_peer();
	measure("signal", catch_signal, 1000);
	measure("mmap-fault", map_and_fault, 200);
	measure("fork-exit", fork_exit, 100);
	return 0;
}
