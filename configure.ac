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

dnl NEED_LIBRARY(module, least version, Debian package)
AC_DEFUN([NEED_LIBRARY], [
  AC_MSG_CHECKING([for $1 >= $2])
  PKG_CHECK_EXISTS([$1 >= $2], [AC_MSG_RESULT([yes]); modules="$modules $1"],
                   [AC_MSG_RESULT([no]); missing="$missing $3"])])

NEED_LIBRARY([fuse3], [3.10], [libfuse3-dev])
NEED_LIBRARY([glib-2.0], [2.72], [libglib2.0-dev])
NEED_LIBRARY([sqlite3], [3.35], [libsqlite3-dev])
NEED_LIBRARY([jansson], [2.10], [libjansson-dev])
NEED_LIBRARY([libxxhash], [0.8], [libxxhash-dev])
NEED_LIBRARY([libzstd], [1.4], [libzstd-dev])
NEED_LIBRARY([libseccomp], [2.5.2], [libseccomp-dev])
NEED_LIBRARY([libdw], [0.180], [libdw-dev])
NEED_LIBRARY([libpq], [12], [libpq-dev])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([libraries are missing. On Debian: apt-get install$missing])])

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
