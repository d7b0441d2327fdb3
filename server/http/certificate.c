#include "http/certificate.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/check.h"

struct certificate {
    gnutls_certificate_credentials_t credentials;
    size_t references;
};

/* GnuTLS would say neither which file it could not read, nor why. */
static bool check_readable(const char *setting, const char *path, struct error *error)
{
    return access(path, R_OK) == 0 ||
           error_set(error, ERROR_SYSTEM, "%s: cannot read %s: %s", setting, path, strerror(errno));
}

struct certificate *certificate_load(const char *cert_path, const char *key_path,
                                     struct error *error)
{
    if (!check_readable("tls-cert", cert_path, error) ||
        !check_readable("tls-key", key_path, error))
        return NULL;
    struct certificate *certificate = check_alloc(calloc(1, sizeof *certificate));
    certificate->references = 1;
    CHECK(gnutls_certificate_allocate_credentials(&certificate->credentials) == 0);
    int status = gnutls_certificate_set_x509_key_file(certificate->credentials, cert_path, key_path,
                                                      GNUTLS_X509_FMT_PEM);
    if (status < 0) {
        error_set(error, ERROR_SYSTEM, "%s and %s are not a PEM certificate and its key: %s",
                  cert_path, key_path, gnutls_strerror(status));
        certificate_release(certificate);
        return NULL;
    }
    return certificate;
}

struct certificate *certificate_present(struct certificate *certificate, gnutls_session_t session)
{
    CHECK(gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, certificate->credentials) == 0);
    certificate->references++;
    return certificate;
}

void certificate_release(struct certificate *certificate)
{
    if (!certificate || --certificate->references > 0)
        return;
    gnutls_certificate_free_credentials(certificate->credentials);
    free(certificate);
}

int certificate_none(gnutls_session_t session, const gnutls_datum_t *issuers, int issuer_count,
                     const gnutls_pk_algorithm_t *algorithms, int algorithm_count,
                     gnutls_pcert_st **chain, unsigned *chain_length, gnutls_privkey_t *key)
{
    (void)session, (void)issuers, (void)issuer_count, (void)algorithms, (void)algorithm_count;
    *chain = NULL;
    *chain_length = 0;
    *key = NULL;
    return -1;
}
