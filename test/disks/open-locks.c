// Gives Linux's open(2) the flags O_SHLOCK and O_EXLOCK of macOS, whose bits Linux does not use.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>
#include <unistd.h>

enum { SHLOCK = 0x10, EXLOCK = 0x20 };

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  int (*real)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
  int fd = real(path, flags & ~(SHLOCK | EXLOCK), mode);
  if (fd < 0 || !(flags & (SHLOCK | EXLOCK))) return fd;
  if (flock(fd, (flags & SHLOCK ? LOCK_SH : LOCK_EX) | (flags & O_NONBLOCK ? LOCK_NB : 0)) == 0) return fd;
  int cause = errno;
  close(fd);
  errno = cause;
  return -1;
}
