// Lets other threads wake the process's main thread, which alone may touch PostgreSQL's latch.
#pragma once

#include <chrono>

namespace cdc::pg {

class WakeupEvent {
 public:
  WakeupEvent();
  ~WakeupEvent();
  WakeupEvent(const WakeupEvent&) = delete;
  WakeupEvent& operator=(const WakeupEvent&) = delete;

  void notify() const;  // from any thread
  // Returns after notify(), when the latch is set or when the time has passed, having checked for interrupts.
  void wait(std::chrono::milliseconds time) const;

 private:
  int event_;
};

}  // namespace cdc::pg
