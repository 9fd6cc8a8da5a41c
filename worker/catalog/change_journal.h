// Records which definitions and mappings this process has written, so that after DDL the worker reads only those again.
// Every function that writes tracked_table, mapping, sync_pending or a scan in mapping_progress must make a note. Other
// processes need not: they change these only under the source's exclusive lock, and then the worker starts afresh.
#pragma once

#include <set>

#include "worker/catalog/mappings.h"

namespace cdc::catalog {

// Notes are kept only while a journal exists, and a process has at most one. A rollback does not take them back.
class ChangeJournal {
 public:
  struct Changes {
    std::set<schema::TableName> tables;  // whose definition was written, or that a mapping has come to
    std::set<MappingId> mappings;
  };

  ChangeJournal();
  ~ChangeJournal();
  ChangeJournal(const ChangeJournal&) = delete;
  ChangeJournal& operator=(const ChangeJournal&) = delete;

  Changes take();  // since the last call

  static void note(const schema::TableName& table);
  static void note(MappingId mapping);

 private:
  Changes changes_;
};

}  // namespace cdc::catalog
