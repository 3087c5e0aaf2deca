/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "daemon/help.h"

#include "config/settings.h"

#define WIDTH 80

/* Fills lines with the flags that have this support. */
static void print_flags(const char *title, SettingSupport support) {
        int column = WIDTH;

        printf("\n%s", title);
        FOREACH_ITEM(setting, all_settings) {
                if (!setting->flag || setting_support(setting) != support)
                        continue;
                if (column + (int) strlen(setting->flag) + (int) strlen(" --") >= WIDTH)
                        column = printf("\n ") - 1;
                column += printf(" --%s", setting->flag);
        }
        putchar('\n');
}

void help_print(void) {
        (void) fputs("usage: keelet [FLAG...]\n"
                     "\n"
                     "A Kubernetes node agent. It is meant to run as keelet.service, and takes the\n"
                     "kubelet's flags. \"man keelet\" and \"man keelet-config\" describe them.\n"
                     "\n"
                     "  --config=FILE             A KubeletConfiguration\n"
                     "  --config-dir=DIR          Files named *.conf that change that configuration\n"
                     "  --kubeconfig=FILE         Join the cluster that it names\n"
                     "  --pod-manifest-path=PATH  Static pods (" DEFAULT_MANIFEST_DIR ")\n"
                     "  --observe                 Beside a kubelet, only record whom to evict\n",
                     stdout);
        print_flags("Honoured:", SUPPORT_HONOURED);
        print_flags("Ignored, since pods lose nothing by that:", SUPPORT_IGNORED);
        print_flags("Refused, unless they have the kubelet's default:", SUPPORT_REFUSED);
}
