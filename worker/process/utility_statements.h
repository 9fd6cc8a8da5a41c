// What must happen around those utility statements that concern workers but are not calls of the extension.
#pragma once

struct Node;
struct ReassignOwnedStmt;

namespace cdc::process {

void before_utility(Node* statement);

// These run after the statement, which has checked the caller's rights.
void after_reassign_owned(const ReassignOwnedStmt& statement);
void after_extension_update();

}  // namespace cdc::process
