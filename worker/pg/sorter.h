// Sorts byte strings of any total size, within work_mem or 16 MB and in temporary files. It lives in one transaction.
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
