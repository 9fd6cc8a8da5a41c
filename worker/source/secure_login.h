// Sets a client handle up so that logging in honours ssl_mode, and never puts the password on an unencrypted network
// connection, whatever the server offers or asks for. Only client.cpp uses it.
#pragma once

#include <mysql.h>

#include <optional>

#include "worker/source/options.h"

namespace cdc::source {

// Call it before mysql_real_connect.
void secure_login(MYSQL* mysql, const Options& options);

// After mysql_real_connect has failed: the error to raise, if the cause was one of these rules.
std::optional<Error> login_refusal(MYSQL* mysql, const Options& options);

}  // namespace cdc::source
