/* Where the API server is, and who we are to it. Secrets in here never go into a message. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

#define SERVICE_ACCOUNT_DIR "/var/run/secrets/kubernetes.io/serviceaccount"

/* A command that prints an ExecCredential. */
struct exec_plugin {
	char **argv;	   /* ends with NULL */
	char **env;	   /* NAME=VALUE additions, KUBERNETES_EXEC_INFO too; ends with NULL */
	char *api_version; /* that its output must have */
	char *install_hint;
	bool interactive; /* may use our terminal to ask the user */
};

/* A string is NULL if unset. Paths are absolute; `_data` is PEM text. */
struct credentials {
	struct arena arena; /* owns all but `as_extra` */
	char *source; /* for messages: "in-cluster service account", or "context NAME of FILE" */
	char *server;
	char *tls_server_name;
	char *proxy_url; /* "" for none, whatever the environment says */
	char *namespace; /* of the service account or the context */
	bool insecure;

	/* With one of these, nothing else is trusted. With neither, the system's roots are. */
	char *ca_file, *ca_data;

	char *token;
	char *token_file;
	char *username, *password;
	char *as_user; /* impersonation */
	char *as_uid;
	char **as_groups; /* ends with NULL */
	json_t *as_extra; /* from a key to a list of texts, or NULL */
	char *cert_file, *cert_data;
	char *key_file, *key_data;
	struct exec_plugin *exec;
};

/* The service account whose files are in `directory`. -ENODEV outside a pod, or with no token. */
int credentials_in_cluster(const char *directory, struct credentials **out, struct error *error);

void credentials_free(struct credentials *credentials);
