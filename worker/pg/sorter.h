// Sorts byte strings of any total size. It uses at most work_mem or 16 MB, whichever is less, and then temporary files.
// It must not outlive its transaction.
#pragma once

#include <functional>
#include <string_view>

struct Tuplesortstate;

namespace cdc::pg {

class Sorter {
 public:
  Sorter();
  ~Sorter();
  Sorter(const Sorter&) = delete;
  Sorter& operator=(const Sorter&) = delete;

  void add(std::string_view bytes);
  void drain(const std::function<void(std::string_view bytes)>& visit);  // in order, once

 private:
  Tuplesortstate* state_;
};

}  // namespace cdc::pg
