#pragma once
#include <linux/sockios.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

// Swift imports Glibc without _GNU_SOURCE. Including the headers again here would hide their contents from it.
extern int linux_accept4(int, void *, unsigned *, int) __asm__("accept4");
extern int linux_sched_getaffinity(int, unsigned long, void *) __asm__("sched_getaffinity");
static const int LINUX_O_TMPFILE_FLAG = 020000000;

static inline void prefetch_line(unsigned long address) { __builtin_prefetch((const void *)address, 1); }
