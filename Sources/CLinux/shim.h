#pragma once
#include <fcntl.h>
#include <linux/sockios.h>
#include <malloc.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

// Swift imports Glibc without _GNU_SOURCE, and no variadic functions.
extern int linux_accept4(int, struct sockaddr *, socklen_t *, int) __asm__("accept4");
extern int linux_sched_getaffinity(pid_t, size_t, void *) __asm__("sched_getaffinity");
static const int LINUX_O_TMPFILE = __O_TMPFILE;

static inline int linux_unacknowledged_bytes(int socket, int *count) { return ioctl(socket, SIOCOUTQ, count); }
