AC_INIT([powercut], [0.1.0])
AC_CONFIG_SRCDIR([cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-pax -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: install the package pkg-config])])

dnl All that is lacking is named at once, at the end.
lacking=
AC_DEFUN([LACK], [lacking="$lacking
  - $1"])

dnl NEED_LIBRARY(module, least version, Debian package)
AC_DEFUN([NEED_LIBRARY], [
  AC_MSG_CHECKING([for $1 >= $2])
  PKG_CHECK_EXISTS([$1 >= $2], [AC_MSG_RESULT([yes]); modules="$modules $1"],
                   [AC_MSG_RESULT([no]); LACK([$1 $2 or later]); packages="$packages $3"])])

modules= packages=
NEED_LIBRARY([fuse3], [3.10], [libfuse3-dev])
NEED_LIBRARY([glib-2.0], [2.72], [libglib2.0-dev])
NEED_LIBRARY([sqlite3], [3.35], [libsqlite3-dev])
NEED_LIBRARY([jansson], [2.10], [libjansson-dev])
NEED_LIBRARY([libxxhash], [0.8], [libxxhash-dev])
NEED_LIBRARY([libzstd], [1.4], [libzstd-dev])
NEED_LIBRARY([libseccomp], [2.5.2], [libseccomp-dev])
NEED_LIBRARY([libdw], [0.180], [libdw-dev])
NEED_LIBRARY([libpq], [12], [libpq-dev])
NEED_LIBRARY([yaml-0.1], [0.2.2], [libyaml-dev])

dnl NEED_FEATURE(what, includes, an expression that must compile and link)
AC_DEFUN([NEED_FEATURE], [
  AC_MSG_CHECKING([for $1])
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[$2]], [[return $3;]])],
                 [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no]); LACK([$1])])])

NEED_FEATURE([a 64-bit machine (__int128)], [], [sizeof(__int128) != __SIZEOF_INT128__])
NEED_FEATURE([a little-endian machine],
             [_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "");], [0])
NEED_FEATURE([glibc 2.36 or later (pidfd_open, fsopen)], [
#include <sys/mount.h>
#include <sys/pidfd.h>], [pidfd_open(1, 0) + fsopen("", FSOPEN_CLOEXEC)])
NEED_FEATURE([the headers of Linux 5.17 or later (FUSE_SUPER_MAGIC)],
             [#include <linux/magic.h>], [!FUSE_SUPER_MAGIC])

dnl Debian builds libxxhash with this; upstream leaves it out by default.
AS_IF([$PKG_CONFIG --exists libxxhash], [
  given_cppflags=$CPPFLAGS given_libs=$LIBS
  CPPFLAGS="$CPPFLAGS $($PKG_CONFIG --cflags libxxhash)" LIBS="$LIBS $($PKG_CONFIG --libs libxxhash)"
  NEED_FEATURE([a libxxhash built for dispatch on x86-64 (xxh_x86dispatch.h)], [
#include <xxhash.h>
#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#endif], [!XXH3_128bits("", 0).low64])
  CPPFLAGS=$given_cppflags LIBS=$given_libs])

AS_IF([test -n "$lacking"], [AC_MSG_ERROR([powercut needs what this system lacks:$lacking
Debian 12 and Ubuntu 24.04 are new enough.${packages:+ There: apt-get install$packages}])])

dnl As system headers, so that our warnings are not applied to them.
AC_SUBST([LIBRARY_CFLAGS], [$($PKG_CONFIG --cflags $modules | sed 's/-I/-isystem /g')])
AC_SUBST([LIBRARY_LIBS], [$($PKG_CONFIG --libs $modules)])

PKG_CHECK_MODULES([CHECK], [check], [have_check=yes],
                  [AC_MSG_NOTICE([the unit tests need the package check])])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_ARG_ENABLE([tsan-glib], [AS_HELP_STRING([--enable-tsan-glib], [show the locks of GLib to TSan])])
AM_CONDITIONAL([TSAN_GLIB], [test "$enable_tsan_glib" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
