//! A job's files in `$OUTBOARD_DUMP`.

use super::input::Job;
use outboard_os::thread_time;
use outboard_policy::Failure;

pub struct Log {
    name: String,
}

impl Log {
    pub fn new(job: &Job) -> Log {
        Log { name: job.library.name_of(job.nest.header) }
    }

    pub fn dump(&self, ending: &str, text: impl FnOnce() -> String) {
        outboard_dump::dump(&self.name, ending, text);
    }

    pub fn timed<T>(&self, pass: &str, work: impl FnOnce() -> T) -> T {
        let started = thread_time();
        let result = work();
        self.dump("log", || format!("{pass}: {} ms\n", (thread_time() - started) / 1_000_000));
        result
    }

    pub fn failure(&self, failure: &Failure) {
        self.dump("log", || match (failure, failure.reason()) {
            (_, Some(reason)) => format!("declined: {reason}\n"),
            (Failure::TooCostly(cost), _) => format!("put off: it would take {cost:.1?}\n"),
            _ => "too little is left of this call\n".into(),
        });
    }
}
