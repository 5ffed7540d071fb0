/* Sends a process's TCP connections to the controller, and answers its look-ups without the network.
 * It needs no page, so it also works outside a trial. src/intercept/layers.rs describes the variables. */

#include "preload.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NAME = 256, RESOLVED = 256 };

static const char *remote, *loopback, *left_alone, *journal;

/* The addresses of hosts that are left alone, as far as the app has looked them up. */
static char resolved[RESOLVED][INET6_ADDRSTRLEN];
static atomic_uint resolved_count;

static void record(const char *format, ...) {
    int saved = errno, file = open(journal, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file >= 0) {
        va_list values;
        va_start(values, format);
        vdprintf(file, format, values);
        va_end(values);
        close(file);
    }
    errno = saved;
}

/* A copy, since an app may empty its environment or write its title over it. */
static const char *variable(const char *name) {
    const char *value = getenv(name);
    return strdup(value ? value : "");
}

__attribute__((constructor)) static void attach_connections(void) {
    if (!getenv("KILLPOINT_REDIRECT")) return;
    loopback = variable("KILLPOINT_REDIRECT_LOOPBACK");
    left_alone = variable("KILLPOINT_REDIRECT_EXCEPT");
    journal = variable("KILLPOINT_REDIRECT_JOURNAL");
    remote = variable("KILLPOINT_REDIRECT");
    record("library %s\n", program_invocation_short_name);
}

/* Copies the first item of a list with commas, and returns the rest. At the end it returns null. */
static const char *next_item(const char *list, char item[NAME]) {
    int length = strcspn(list, ",");
    snprintf(item, NAME, "%.*s", length, list);
    return *list ? list + length + (list[length] == ',') : NULL;
}

static int is_listed(const char *list, const char *host) {
    char pattern[NAME];
    while ((list = next_item(list, pattern)))
        if (!fnmatch(pattern, host, FNM_CASEFOLD)) return 1;
    return 0;
}

static int is_resolved(const char *address) {
    for (unsigned at = 0; at < RESOLVED && at < resolved_count; at++)
        if (!strcmp(resolved[at], address)) return 1;
    return 0;
}

/* The controller's port for a connection to `port`, or 0. The rule for any port comes last. */
static int door(const char *rules, int port) {
    char rule[NAME];
    while ((rules = next_item(rules, rule)))
        if (strchr(rule, '=') && (*rule == '*' || atoi(rule) == port)) return atoi(strchr(rule, '=') + 1);
    return 0;
}

/* Writes an address as text, an IPv4 one in its own form, and returns its port. */
static int describe(const struct sockaddr *address, char text[INET6_ADDRSTRLEN]) {
    const struct sockaddr_in *four = (const void *)address;
    const struct sockaddr_in6 *six = (const void *)address;
    if (address->sa_family == AF_INET)
        inet_ntop(AF_INET, &four->sin_addr, text, INET6_ADDRSTRLEN);
    else if (IN6_IS_ADDR_V4MAPPED(&six->sin6_addr))
        inet_ntop(AF_INET, six->sin6_addr.s6_addr + 12, text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, &six->sin6_addr, text, INET6_ADDRSTRLEN);
    return ntohs(address->sa_family == AF_INET ? four->sin_port : six->sin6_port);
}

EXPORT int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **found) {
    struct addrinfo numeric = hints ? *hints : (struct addrinfo){0};
    int is_name = host && host[strspn(host, "0123456789.")] && !strchr(host, ':') && !(numeric.ai_flags & AI_NUMERICHOST);
    if (!remote || !is_name || is_listed("localhost,localhost.,*.localhost", host))
        return REAL(getaddrinfo)(host, service, hints, found);

    char address[INET6_ADDRSTRLEN];
    if (is_listed(left_alone, host)) {
        int error = REAL(getaddrinfo)(host, service, hints, found);
        for (const struct addrinfo *each = error ? NULL : *found; each; each = each->ai_next) {
            describe(each->ai_addr, address);
            if (!is_resolved(address)) strcpy(resolved[resolved_count++ % RESOLVED], address);
        }
        return error;
    }
    /* An address from the range that is reserved for documentation, so that it leads nowhere. */
    unsigned hash = 0;
    for (const char *letter = host; *letter; letter++) hash = (hash * 31 + (unsigned char)*letter) % 251;
    record("name 192.0.2.%u %s\n", 1 + hash, host);
    snprintf(address, sizeof address, "%s192.0.2.%u", numeric.ai_family == AF_INET6 ? "::ffff:" : "", 1 + hash);
    numeric.ai_flags = (numeric.ai_flags & ~AI_ADDRCONFIG) | AI_NUMERICHOST;
    return REAL(getaddrinfo)(address, service, &numeric, found);
}

static int is_tcp(int socket, const struct sockaddr *address, socklen_t size) {
    int type = 0;
    socklen_t type_size = sizeof type;
    int is_ip = address && size >= sizeof(struct sockaddr_in) &&
                (address->sa_family == AF_INET || (address->sa_family == AF_INET6 && size >= sizeof(struct sockaddr_in6)));
    return is_ip && !getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &type_size) && type == SOCK_STREAM;
}

EXPORT int connect(int socket, __CONST_SOCKADDR_ARG given, socklen_t size) {
    const struct sockaddr *address = given.__sockaddr__;
    if (!remote || !is_tcp(socket, address, size)) return REAL(connect)(socket, given, size);

    char text[INET6_ADDRSTRLEN];
    int port = describe(address, text);
    const char *elsewhere = is_resolved(text) || is_listed(left_alone, text) ? "" : remote;
    int ours = door(is_listed("127.*,0.0.0.0,::,::1", text) ? loopback : elsewhere, port);
    if (!ours) return REAL(connect)(socket, given, size);

    record("dial %s %d\n", text, port);
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(ours), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (address->sa_family == AF_INET) return REAL(connect)(socket, &four, sizeof four);
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(ours)};
    inet_pton(AF_INET6, "::ffff:127.0.0.1", &six.sin6_addr);
    return REAL(connect)(socket, &six, sizeof six);
}
