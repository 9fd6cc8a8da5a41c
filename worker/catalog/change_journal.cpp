// Collects the notes of this process's catalog writes until the worker takes them.
#include "worker/catalog/change_journal.h"

#include <cassert>
#include <utility>

namespace cdc::catalog {
namespace {

ChangeJournal* open_journal = nullptr;

}  // namespace

ChangeJournal::ChangeJournal() {
  assert(open_journal == nullptr);
  open_journal = this;
}

ChangeJournal::~ChangeJournal() { open_journal = nullptr; }

ChangeJournal::Changes ChangeJournal::take() { return std::exchange(changes_, {}); }

void ChangeJournal::note(const schema::TableName& table) {
  if (open_journal != nullptr) open_journal->changes_.tables.insert(table);
}

void ChangeJournal::note(MappingId mapping) {
  if (open_journal != nullptr) open_journal->changes_.mappings.insert(mapping);
}

}  // namespace cdc::catalog
