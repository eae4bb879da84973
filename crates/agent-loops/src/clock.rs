//! The system's clocks, for the measurements that read none themselves.

pub struct SystemClock;

impl outboard_chooser::Clock for SystemClock {
    fn wall_nanos(&self) -> u64 {
        outboard_os::now()
    }

    fn thread_nanos(&self) -> u64 {
        outboard_os::thread_time()
    }
}
