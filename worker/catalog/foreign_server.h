// Servers of the wrapper mysql_cdc, and their user mappings. Changes are made with the caller's own rights, and never
// through SQL text, which an error's context or a statistics view would show with the password in it.
#pragma once

#include <optional>
#include <string>

#include "worker/pg/types.h"
#include "worker/source/options.h"

struct List;

namespace cdc::catalog {

struct ForeignServer {
  Oid id = 0;
  std::string name;
  Oid owner = 0;
  bool is_ours = false;  // of the wrapper mysql_cdc
  source::OptionList options;
};

std::optional<ForeignServer> find_server(const std::string& name);
void require_usage(const ForeignServer& server, Oid role);  // and that it is ours
// The options of the role's user mapping, or else of PUBLIC's.
std::optional<source::OptionList> find_credentials(const ForeignServer& server, Oid role);

// Creates or alters the server and the role's user mapping. Options that are not named stay, but host, port and socket
// are one address: naming any of them drops the others.
void store_connection(const std::string& server, Oid role, const source::OptionList& options);

source::OptionList read_options(const List* definitions);

}  // namespace cdc::catalog
