// SPDX-License-Identifier: GPL-2.0-only
/*
 * Run the verifier as a user-mode helper. The module goes to it through one
 * pipe, so it sees the very bytes that will be loaded, and the answer comes
 * back through another. Its exit status counts for nothing, because
 * call_usermodehelper() can succeed without running anything.
 */

#define pr_fmt(fmt) "krx: " fmt

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/pid.h>
#include <linux/pipe_fs_i.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/umh.h>
#include <linux/uio.h>

#include "parts.h"

#define RETURN_SCHEME	(IS_ENABLED(CONFIG_KRX_RETURNS_XOR) ? " retaddr=xor" :		\
			 IS_ENABLED(CONFIG_KRX_RETURNS_DECOY) ? " retaddr=decoy" :	\
			 " retaddr=off")

#define MAX_ANSWER_LEN		SZ_1M
#define MAX_DEADLINE_SECONDS	3600

enum { READ_END, WRITE_END };

struct conversation {
	struct file *request[2];
	struct file *answer[2];
	struct pid *helper;

	/* What is left to send: the header, then the module. */
	struct kvec unsent[2];
	char *text;
	size_t text_len;
};

static unsigned int deadline_seconds __ro_after_init = 60;

static int __init parse_deadline(char *value)
{
	unsigned int seconds;

	if (kstrtouint(value, 10, &seconds) || !seconds || seconds > MAX_DEADLINE_SECONDS)
		pr_err("ignoring krx.deadline=%s: use 1 to %d seconds\n", value,
		       MAX_DEADLINE_SECONDS);
	else
		deadline_seconds = seconds;

	return 1;
}
__setup("krx.deadline=", parse_deadline);

/* Runs in the new process, before the exec. */
static int connect_helper(struct subprocess_info *info, struct cred *cred)
{
	struct conversation *talk = info->data;
	int err;

	talk->helper = get_pid(task_tgid(current));

	err = replace_fd(0, talk->request[READ_END], 0);
	if (err >= 0)
		err = replace_fd(1, talk->answer[WRITE_END], 0);

	/* Its runtime would look for /dev/null to put here. Writes just fail. */
	if (err >= 0)
		err = replace_fd(2, talk->request[READ_END], 0);

	return min(err, 0);
}

static int start_helper(struct conversation *talk)
{
	char *argv[3] = { KRX_HELPER, "kernel-helper", NULL };
	char *envp[1] = { NULL };
	struct subprocess_info *info;
	int err;

	/* Helpers are off while tasks freeze and thaw. This waits that out. */
	err = usermodehelper_read_trylock();
	if (err)
		return err;

	info = call_usermodehelper_setup(argv[0], argv, envp, GFP_KERNEL,
					 connect_helper, NULL, talk);
	err = info ? call_usermodehelper_exec(info, UMH_WAIT_EXEC) : -ENOMEM;

	usermodehelper_read_unlock();
	return err;
}

static bool all_sent(const struct conversation *talk)
{
	return !talk->unsent[0].iov_len && !talk->unsent[1].iov_len;
}

/* Write what fits into the pipe. */
static int send_some(struct conversation *talk)
{
	struct kvec *part = &talk->unsent[talk->unsent[0].iov_len ? 0 : 1];
	loff_t pos = 0;
	ssize_t sent;

	if (all_sent(talk))
		return 0;

	sent = kernel_write(talk->request[WRITE_END], part->iov_base, part->iov_len, &pos);
	if (sent < 0)
		return sent == -EAGAIN ? 0 : sent;

	part->iov_base += sent;
	part->iov_len -= sent;

	/* The helper may read up to the end of its input. */
	if (all_sent(talk)) {
		__fput_sync(talk->request[WRITE_END]);
		talk->request[WRITE_END] = NULL;
	}
	return 0;
}

/* Read what is in the pipe. Return 1 at its end. */
static int receive_some(struct conversation *talk)
{
	loff_t pos = 0;
	ssize_t received;

	received = kernel_read(talk->answer[READ_END], talk->text + talk->text_len,
			       MAX_ANSWER_LEN + 1 - talk->text_len, &pos);
	if (received < 0)
		return received == -EAGAIN ? 0 : received;

	talk->text_len += received;
	if (talk->text_len > MAX_ANSWER_LEN)
		return -EPROTO;

	return !received;
}

static bool can_go_on(struct conversation *talk)
{
	return (vfs_poll(talk->answer[READ_END], NULL) & (EPOLLIN | EPOLLHUP)) ||
	       (!all_sent(talk) && (vfs_poll(talk->request[WRITE_END], NULL) & EPOLLOUT));
}

static int wait_for_pipes(struct conversation *talk, unsigned long deadline)
{
	struct pipe_inode_info *request = talk->request[READ_END]->private_data;
	struct pipe_inode_info *answer = talk->answer[READ_END]->private_data;
	long time_left = deadline - jiffies;
	DEFINE_WAIT(writable);
	DEFINE_WAIT(readable);

	if (time_left <= 0)
		return -ETIMEDOUT;

	prepare_to_wait(&request->wr_wait, &writable, TASK_INTERRUPTIBLE);
	prepare_to_wait(&answer->rd_wait, &readable, TASK_INTERRUPTIBLE);
	if (!can_go_on(talk))
		schedule_timeout(time_left);
	finish_wait(&answer->rd_wait, &readable);
	finish_wait(&request->wr_wait, &writable);

	/* The freezer comes as a signal too. The load starts over afterwards. */
	return signal_pending(current) ? -ERESTARTSYS : 0;
}

static int converse(struct conversation *talk)
{
	unsigned long deadline = jiffies + deadline_seconds * HZ;
	int err;

	talk->request[WRITE_END]->f_flags |= O_NONBLOCK;
	talk->answer[READ_END]->f_flags |= O_NONBLOCK;

	err = start_helper(talk);

	/*
	 * The answer ends when the helper closes the last write end. We keep
	 * the request's read end, or a helper's death would send us SIGPIPE.
	 */
	__fput_sync(talk->answer[WRITE_END]);
	talk->answer[WRITE_END] = NULL;

	while (!err)
		err = send_some(talk) ?: receive_some(talk) ?: wait_for_pipes(talk, deadline);

	if (err < 0)
		return err;

	return talk->text_len && all_sent(talk) ? 0 : -EPIPE;
}

static void close_pipe(struct file *ends[2])
{
	if (ends[READ_END])
		fput(ends[READ_END]);
	if (ends[WRITE_END])
		fput(ends[WRITE_END]);
}

static int open_pipe(struct file *ends[2])
{
	int err = create_pipe_files(ends, 0);

	if (err) {
		ends[READ_END] = NULL;
		ends[WRITE_END] = NULL;
	}
	return err;
}

/**
 * krx_ask_helper - have the verifier look at a module
 * @module: the module, without its signature
 * @len: its length
 * @text: set to a buffer for the caller to kvfree(), even on failure
 *
 * Return: the length of the answer in @text; -ETIMEDOUT, -EPIPE or -EPROTO if
 * it came late, not at all or at too great a length; -ERESTARTSYS after a
 * signal; or why the helper did not start.
 */
ssize_t krx_ask_helper(const void *module, size_t len, char **text)
{
	struct conversation talk = { };
	char requirement[KRX_REQUIREMENT_SIZE];
	char header[128];
	int err;

	*text = kvmalloc(MAX_ANSWER_LEN + 1, GFP_KERNEL);
	if (!*text)
		return -ENOMEM;

	krx_copy_requirement(requirement);
	talk.text = *text;
	talk.unsent[0].iov_base = header;
	talk.unsent[0].iov_len = scnprintf(header, sizeof(header), KRX_PROTOCOL " %zu%s%s\n",
					   len, requirement, RETURN_SCHEME);
	talk.unsent[1].iov_base = (void *)module;
	talk.unsent[1].iov_len = len;

	err = open_pipe(talk.request) ?: open_pipe(talk.answer) ?: converse(&talk);

	if (err && talk.helper)
		kill_pid(talk.helper, SIGKILL, 1);
	put_pid(talk.helper);
	close_pipe(talk.request);
	close_pipe(talk.answer);

	return err ?: talk.text_len;
}
