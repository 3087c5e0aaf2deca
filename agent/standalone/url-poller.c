/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/url-poller.h"

#include "base/curl-loop.h"
#include "base/log.h"
#include "kube-client/endpoint.h"

/* As in the kubelet. The deadline covers the redirects too. */
#define DEADLINE_USEC (10 * USEC_PER_SEC)
#define REDIRECTS_MAX 10

#define CONFIRM_USEC USEC_PER_SEC

struct UrlPoller {
        char *url, *name;
        struct curl_slist *headers;
        usec_t period;
        UrlHandler handler;
        void *userdata;

        CurlLoop loop;
        Timer timer; /* for the next fetch, or the deadline of the present one */
        CURL *easy;  /* NULL between fetches */
        Text body;
        unsigned n_redirects;
        bool has_left_server; /* a redirect has led to another scheme, host or port */
        Digest last_unframed; /* see is_confirmed() */
        bool is_confirming;
};

/* The parts of a URL that hold no secret. */
typedef struct UrlParts {
        char *scheme, *host, *port, *path;
} UrlParts;

static void url_parts_done(UrlParts *parts) {
        sym_curl_free(parts->scheme);
        sym_curl_free(parts->host);
        sym_curl_free(parts->port);
        sym_curl_free(parts->path);
}

static bool url_split(const char *text, unsigned port_flags, UrlParts *ret) {
        CURLU *url = sym_curl_url();
        bool is_valid = url && sym_curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK &&
                        sym_curl_url_get(url, CURLUPART_SCHEME, &ret->scheme, 0) == CURLUE_OK &&
                        sym_curl_url_get(url, CURLUPART_HOST, &ret->host, 0) == CURLUE_OK &&
                        sym_curl_url_get(url, CURLUPART_PATH, &ret->path, 0) == CURLUE_OK;

        if (is_valid)
                (void) sym_curl_url_get(url, CURLUPART_PORT, &ret->port, port_flags);
        sym_curl_url_cleanup(url);
        return is_valid;
}

static char *url_without_secrets(const char *url) {
        _cleanup_(url_parts_done) UrlParts parts = {};

        if (!url_split(url, 0, &parts))
                return strdup("http://(invalid)");
        return text_printf("%s://%s%s%s%s", parts.scheme, parts.host, parts.port ? ":" : "",
                           strempty(parts.port), parts.path);
}

static const char *proxy_variable(const char *upper_case, const char *lower_case) {
        return strempty(getenv(isempty(getenv(upper_case)) ? lower_case : upper_case));
}

/* By Go's rules. libcurl's would ignore HTTP_PROXY, and send even loopback addresses to a proxy. */
static const char *find_proxy(const UrlParts *url) {
        bool has_brackets = url->host[0] == '[';
        FieldPath host = field_path("%.*s", (int) strcspn(url->host + has_brackets, "]"),
                                    url->host + has_brackets),
                  authority = field_path("%s:%s", url->host, strempty(url->port));
        Endpoint endpoint = { streq(url->scheme, "https"), .host = host.text, .authority = authority.text };

        if (proxy_is_bypassed(&endpoint, proxy_variable("NO_PROXY", "no_proxy")))
                return "";
        return endpoint.tls ? proxy_variable("HTTPS_PROXY", "https_proxy")
                            : proxy_variable("HTTP_PROXY", "http_proxy");
}

static size_t on_data(char *data, size_t one, size_t size, void *userdata) {
        Text *body = userdata;
        char *grown = body->size + size <= DOCUMENT_FILE_BYTES_MAX
                              ? realloc(body->data, body->size + size + 1)
                              : NULL;

        if (!grown)
                return 0;
        memcpy(grown + body->size, data, size);
        *body = (Text){ grown, body->size + size };
        body->data[body->size] = '\0';
        return size;
}

static void end_request(UrlPoller *poller) {
        if (poller->easy)
                (void) sym_curl_multi_remove_handle(poller->loop.multi, poller->easy);
        sym_curl_easy_cleanup(TAKE_PTR(poller->easy));
        text_done(&poller->body);
        poller->body = (Text){};
}

static void finish(UrlPoller *poller, const char *failure) {
        poller->is_confirming = false;
        poller->handler(poller->userdata, failure ? NULL : &poller->body, failure);
        end_request(poller);
        timer_set_after(&poller->timer, poller->period);
}

#define SET(option, value) (sym_curl_easy_setopt(poller->easy, CURLOPT_##option, value) == CURLE_OK)

/* Returns why the request cannot start, or NULL. libcurl is not left to follow redirects, because it would
 * send the headers to any host. */
static const char *start_request(UrlPoller *poller, const char *url) {
        _cleanup_(url_parts_done) UrlParts configured = {}, next = {};

        if (!url_split(poller->url, CURLU_DEFAULT_PORT, &configured))
                return "staticPodURL is not a valid URL; correct it";
        if (!url_split(url, CURLU_DEFAULT_PORT, &next) || !TEXT_IN(next.scheme, "https", configured.scheme))
                return "the server redirects to an invalid or less secure URL";
        if (!streq(next.scheme, configured.scheme) || strcasecmp(next.host, configured.host) != 0 ||
            !streq(next.port, configured.port))
                poller->has_left_server = true;

        /* QUICK_EXIT abandons a name lookup rather than waiting for its thread. */
        poller->easy = sym_curl_easy_init();
        if (poller->easy && SET(URL, url) &&
            SET(HTTPHEADER, poller->has_left_server ? NULL : poller->headers) &&
            SET(USERAGENT, "keelet/" PACKAGE_VERSION) && SET(HTTP_VERSION, (long) CURL_HTTP_VERSION_1_1) &&
            SET(SSLVERSION, (long) CURL_SSLVERSION_TLSv1_2) && SET(PROXY, find_proxy(&next)) &&
            SET(NOPROXY, "") && SET(FORBID_REUSE, 1L) && SET(QUICK_EXIT, 1L) && SET(NOSIGNAL, 1L) &&
            SET(MAXFILESIZE, (long) DOCUMENT_FILE_BYTES_MAX) && SET(WRITEFUNCTION, on_data) &&
            SET(WRITEDATA, &poller->body) && SET(PRIVATE, poller) &&
            sym_curl_multi_add_handle(poller->loop.multi, poller->easy) == CURLM_OK)
                return NULL;
        return "out of memory";
}

static void follow_redirect(UrlPoller *poller, const char *location) {
        _cleanup_free_ char *url = strdup(location);
        const char *failure;

        end_request(poller);
        failure = ++poller->n_redirects > REDIRECTS_MAX ? "the server redirects too often"
                  : url                                 ? start_request(poller, url)
                                                        : "out of memory";
        if (failure)
                finish(poller, failure);
}

/* A body that has neither a length nor chunks ends with the connection, and may have been cut without an
 * error. So it counts only if the fetch before gave the same. */
static bool is_confirmed(UrlPoller *poller) {
        Digest before = poller->last_unframed;
        struct curl_header *header;
        curl_off_t length = -1;

        (void) sym_curl_easy_getinfo(poller->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
        if (length >= 0 || sym_curl_easy_header(poller->easy, "Transfer-Encoding", 0, CURLH_HEADER, -1,
                                                &header) == CURLHE_OK)
                return true;
        return text_digest(poller->body.data, poller->body.size, &poller->last_unframed) >= 0 &&
               streq(before.hex, poller->last_unframed.hex);
}

static void on_done(void *private, CURLcode code) {
        UrlPoller *poller = private;
        char *location = NULL;
        long status = 0;

        (void) sym_curl_easy_getinfo(poller->easy, CURLINFO_RESPONSE_CODE, &status);
        (void) sym_curl_easy_getinfo(poller->easy, CURLINFO_REDIRECT_URL, &location);

        /* libcurl's detailed messages may quote the URL, so only its fixed ones are used. */
        if (code == CURLE_FILESIZE_EXCEEDED || code == CURLE_WRITE_ERROR)
                finish(poller, AT("the body is larger than %i MiB", (int) (DOCUMENT_FILE_BYTES_MAX / MIB)));
        else if (code != CURLE_OK)
                finish(poller, sym_curl_easy_strerror(code));
        else if (location)
                follow_redirect(poller, location);
        else if (status != 200)
                finish(poller, AT("the server answers with status %li", status));
        else if (poller->body.size == 0)
                finish(poller, "the body is empty; to run no pods, serve a PodList with \"items: []\"");
        else if (is_confirmed(poller))
                finish(poller, NULL);
        else if (poller->is_confirming)
                finish(poller, "the body differs each time, and may be cut; serve it with a Content-Length");
        else {
                poller->is_confirming = true;
                end_request(poller);
                timer_set_after(&poller->timer, CONFIRM_USEC);
        }
}

static void on_timer(void *userdata) {
        UrlPoller *poller = userdata;
        const char *failure;

        if (poller->easy) {
                finish(poller, AT("no whole answer came within %s", duration_format(DEADLINE_USEC).text));
                return;
        }

        poller->n_redirects = 0;
        poller->has_left_server = false;
        timer_set_after(&poller->timer, DEADLINE_USEC);
        failure = start_request(poller, poller->url);
        if (failure)
                finish(poller, failure);
}

const char *url_poller_name(const UrlPoller *poller) {
        return poller ? poller->name : NULL;
}

UrlPoller *url_poller_free(UrlPoller *poller) {
        if (!poller)
                return NULL;

        end_request(poller);
        sym_curl_slist_free_all(poller->headers);
        curl_loop_done(&poller->loop);
        timer_done(&poller->timer);
        free(poller->url);
        free(poller->name);
        return mfree(poller);
}

DEFINE_CLEANUP(UrlPoller *, url_poller_free)

int url_poller_new(sd_event *event, const Config *config, UrlHandler handler, void *userdata,
                   UrlPoller **ret) {
        _cleanup_(url_poller_freep) UrlPoller *poller = NULL;
        Error error;
        int r = libcurl_load(&error);

        if (r < 0)
                return log_error_errno(r, "Cannot fetch staticPodURL: %s.", error.message);

        poller = NEW(UrlPoller, .period = config->static_pod_url_period, .handler = handler,
                     .userdata = userdata);
        if (!poller || curl_loop_init(&poller->loop, event, on_done) < 0 ||
            timer_init(&poller->timer, event, on_timer, poller) < 0)
                return log_oom();

        poller->url = strdup(config->static_pod_url);
        poller->name = url_without_secrets(config->static_pod_url);
        if (!poller->url || !poller->name)
                return log_oom();
        FOREACH_ITEM(header, config->static_pod_headers) {
                struct curl_slist *list = sym_curl_slist_append(poller->headers, *header);

                if (!list)
                        return log_oom();
                poller->headers = list;
        }

        timer_set(&poller->timer, 0);
        *ret = TAKE_PTR(poller);
        return 0;
}
