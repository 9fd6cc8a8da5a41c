// An eventfd, waited for beside the latch.
#include "worker/pg/wakeup_event.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "worker/pg/error.h"
#include "worker/pg/postgres.h"

extern "C" {
#include <storage/latch.h>
#include <utils/wait_event.h>
}

namespace cdc::pg {

WakeupEvent::WakeupEvent() : event_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (event_ < 0) throw std::system_error(errno, std::generic_category(), "could not create an eventfd");
}

WakeupEvent::~WakeupEvent() { close(event_); }

void WakeupEvent::notify() const { eventfd_write(event_, 1); }

void WakeupEvent::wait(std::chrono::milliseconds time) const {
  call([&] {
    WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, event_,
                      time.count(), PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
  });
  eventfd_t notifications = 0;
  eventfd_read(event_, &notifications);
  check_interrupts();
}

}  // namespace cdc::pg
