/* A TLS certificate with its key. It is counted, since connections outlive a reload. */
#pragma once

#include <gnutls/abstract.h>
#include <gnutls/gnutls.h>

#include "base/error.h"

struct certificate;

/* Reads two PEM files and checks that they belong together. */
struct certificate *certificate_load(const char *cert_path, const char *key_path,
                                     struct error *error);

/* Makes `session` present the certificate, and returns a reference to release after its end. */
struct certificate *certificate_present(struct certificate *certificate, gnutls_session_t session);

/* `certificate` may be NULL. */
void certificate_release(struct certificate *certificate);

/* libmicrohttpd will not start without a source of certificates, and can replace none. It is
 * given this one, which has nothing, and certificate_present() overrides it for each session. */
gnutls_certificate_retrieve_function2 certificate_none;
