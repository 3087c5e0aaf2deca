# SPDX-License-Identifier: GPL-2.0-or-later
AC_INIT([keelet], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([agent/main.c])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
PKG_PROG_PKG_CONFIG

# All that is missing is reported at once, by its Debian package.
missing=
AC_DEFUN([KEELET_LIBRARY], [PKG_CHECK_MODULES([$1], [$2], [], [missing="$missing $3"])])
AC_DEFUN([KEELET_PROGRAM], [
        AC_ARG_VAR([$1], [path to $2])
        AC_PATH_PROG([$1], [$2], [], [$PATH:/usr/sbin:/sbin])
        AS_IF([test -z "$$1"], [missing="$missing $3"])
])

KEELET_LIBRARY([SYSTEMD], [libsystemd >= 252], [libsystemd-dev])
KEELET_LIBRARY([CGROUP], [libcgroup >= 2.0.2], [libcgroup-dev])
KEELET_LIBRARY([BPF], [libbpf >= 1.1], [libbpf-dev])
KEELET_LIBRARY([NL], [libnl-route-3.0], [libnl-route-3-dev])
KEELET_LIBRARY([YAML], [yaml-0.1], [libyaml-dev])
KEELET_LIBRARY([JANSSON], [jansson >= 2.14], [libjansson-dev])
KEELET_LIBRARY([NGHTTP2], [libnghttp2], [libnghttp2-dev])
KEELET_LIBRARY([PROTOBUF], [libprotobuf-c], [libprotobuf-c-dev])
KEELET_LIBRARY([MHD], [libmicrohttpd >= 0.9.71], [libmicrohttpd-dev])
KEELET_LIBRARY([GNUTLS], [gnutls], [libgnutls28-dev])
KEELET_LIBRARY([CURL], [libcurl], [libcurl4-gnutls-dev])
KEELET_LIBRARY([ZLIB], [zlib], [zlib1g-dev])
# Only its header is used. keelet loads the library when a Service needs it.
KEELET_LIBRARY([NFTABLES], [libnftables], [libnftables-dev])
KEELET_PROGRAM([CLANG], [clang], [clang])
KEELET_PROGRAM([BPFTOOL], [bpftool], [bpftool])
KEELET_PROGRAM([LOWDOWN], [lowdown], [lowdown])
KEELET_PROGRAM([PROTOC_C], [protoc-c], [protobuf-c-compiler])

AC_ARG_ENABLE([tests], [AS_HELP_STRING([--disable-tests], [do without cmocka and "make check"])])
AS_IF([test "$enable_tests" != no], [KEELET_LIBRARY([CMOCKA], [cmocka], [libcmocka-dev])])
AM_CONDITIONAL([TESTS_ENABLED], [test "$enable_tests" != no])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([dependencies are missing. On Debian: apt install$missing])])

# keelet loads libcurl when it is first needed, and its name differs among distributions.
AC_CHECK_TOOL([READELF], [readelf])
PKG_CHECK_VAR([CURL_LIBDIR], [libcurl], [libdir])
curl_soname=$(LC_ALL=C $READELF -d "$CURL_LIBDIR/libcurl.so" | $SED -n 's/.*(SONAME).*@<:@@<:@@:>@\(.*\)@:>@$/\1/p')
AS_IF([test -z "$curl_soname"], [AC_MSG_ERROR([readelf finds no SONAME in $CURL_LIBDIR/libcurl.so])])
AC_DEFINE_UNQUOTED([LIBCURL_SONAME], ["$curl_soname"])

AC_DEFUN([KEELET_CFLAG], [
        AC_MSG_CHECKING([whether $CC takes $1])
        saved_CFLAGS=$CFLAGS
        CFLAGS="$CFLAGS -Werror $1"
        AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [AC_MSG_RESULT([yes]); OUR_CFLAGS="$OUR_CFLAGS $1"], [AC_MSG_RESULT([no])])
        CFLAGS=$saved_CFLAGS
])

OUR_CFLAGS="-std=gnu11 -pthread -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wundef -Wmissing-prototypes"
OUR_CFLAGS="$OUR_CFLAGS -Wno-unused-parameter -Wno-missing-field-initializers -Wno-format-nonliteral"
# The decoder fills structs through tables of offsets, and so reaches values through more than one type.
OUR_CFLAGS="$OUR_CFLAGS -fno-strict-aliasing -fPIE -fstack-protector-strong"
OUR_LDFLAGS="-pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed"
KEELET_CFLAG([-fstack-clash-protection])
KEELET_CFLAG([-fcf-protection=full])
KEELET_CFLAG([-mbranch-protection=standard])

# keelet locks its relocations into memory along with its code. Packed, they take 140 KiB less.
AC_MSG_CHECKING([whether the linker packs relative relocations])
saved_LDFLAGS=$LDFLAGS
LDFLAGS="$LDFLAGS -Wl,--fatal-warnings,-z,pack-relative-relocs"
AC_LINK_IFELSE([AC_LANG_PROGRAM()], [AC_MSG_RESULT([yes]); OUR_LDFLAGS="$OUR_LDFLAGS,-z,pack-relative-relocs"],
               [AC_MSG_RESULT([no])])
LDFLAGS=$saved_LDFLAGS

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
      [OUR_CFLAGS="$OUR_CFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"],
      [AS_CASE(["$CFLAGS $CPPFLAGS"], [*_FORTIFY_SOURCE*], [],
               [*-O[[123s]]*], [OUR_CFLAGS="$OUR_CFLAGS -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3"])])

AC_ARG_ENABLE([thread-sanitizer], [AS_HELP_STRING([--enable-thread-sanitizer], [build with ThreadSanitizer])])
AS_IF([test "$enable_thread_sanitizer" = yes], [OUR_CFLAGS="$OUR_CFLAGS -fsanitize=thread"])

AC_ARG_ENABLE([fuzzers], [AS_HELP_STRING([--enable-fuzzers], [link "make fuzzers" with libFuzzer; needs CC=clang])])
AS_IF([test "$enable_fuzzers" = yes], [OUR_CFLAGS="$OUR_CFLAGS -fsanitize=fuzzer-no-link" FUZZER_LIBS=-fsanitize=fuzzer])
AM_CONDITIONAL([FUZZERS_ENABLED], [test "$enable_fuzzers" = yes])
AC_SUBST([FUZZER_LIBS])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])

AC_ARG_VAR([ETC_ROOT], [what "make install" puts before /etc; for "make distcheck"])
AC_SUBST([OUR_CFLAGS])
AC_SUBST([OUR_LDFLAGS])
AC_SUBST([WERROR])
# clang does not look there for <asm/types.h> when it builds for BPF.
AC_SUBST([MULTIARCH_INCLUDE], [/usr/include/$($CC -print-multiarch)])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
