//! The calls of OpenCL. Every transfer blocks, so no call outlives the bytes that it is given.
//!
//! A command may fail after it was queued, and only its event need tell: `clFinish` may still succeed. So no event is
//! dropped before it has been waited for.

use crate::abilities::Abilities;
use crate::error::Error;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::*;
use opencl3::error_codes::ClError;
use opencl3::event::CL_COMPLETE;
use opencl3::memory::{CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_mem};
use outboard_protocol::StridedRange;
use std::ptr::{null, null_mut};

pub type Buffer = opencl3::memory::Buffer<u8>;
pub use opencl3::event::Event;
pub use opencl3::kernel::Kernel as Function;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToDevice,
    FromDevice,
}

pub struct Driver {
    pub name: String,
    /// Whether the device is the processor, or a simulator on it.
    pub is_processor: bool,
    pub abilities: Abilities,
    pub max_buffer_bytes: u64,
    context: Context,
    queue: CommandQueue,
}

/// Waits for a command, and makes sure that it did not fail.
pub fn complete(command: &Event) -> Result<(), Error> {
    // Before OpenCL 1.1, waiting for a failed command is no error. Since then, it does not say which.
    let waited = command.wait();
    match command.command_execution_status()?.0 {
        CL_COMPLETE => Ok(waited?),
        status if status < 0 => Err(Error::CommandFailed(ClError(status))),
        _ => Err(waited.map_or_else(Error::Driver, |()| Error::CommandNotAwaited)),
    }
}

impl Driver {
    /// The largest real GPU, or else any device. `wanted` must be part of its name.
    pub fn open(wanted: &str) -> Result<Driver, Error> {
        let platforms = opencl3::platform::get_platforms().unwrap_or_default();
        let all = platforms.iter().flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
        let is_usable = |device: &Device| {
            let is_full = device.profile().is_ok_and(|profile| profile.starts_with("FULL"));
            is_full && device.endian_little().unwrap_or(false) && device.compiler_available().unwrap_or(false)
        };
        let usable: Vec<Device> = all.map(Device::new).filter(is_usable).collect();
        let is_processor = |device: &Device| device.dev_type().map_or(true, |kind| kind & CL_DEVICE_TYPE_CPU != 0);
        let named = usable.iter().filter(|device| device.name().is_ok_and(|name| name.contains(wanted)));
        let device = named.max_by_key(|device| (!is_processor(device), device.max_compute_units().unwrap_or(0)));
        let Some(device) = device else {
            return Err(if usable.is_empty() {
                Error::NoDevice
            } else {
                Error::NoDeviceNamed { wanted: wanted.into() }
            });
        };
        let is_exact = |config: u64| !config & (CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST) == 0;
        let abilities = Abilities {
            has_floats: is_exact(device.single_fp_config()?),
            has_doubles: device.double_fp_config().is_ok_and(is_exact),
            divides_floats_exactly: device.single_fp_config()? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
            group_items: device.max_work_group_size()?,
            local_bytes: device.local_mem_size()?,
        };
        let context = Context::from_device(device)?;
        #[allow(deprecated, reason = "its successor needs OpenCL 2")]
        let queue = CommandQueue::create_default(&context, 0)?;
        let (name, max_buffer_bytes) = (device.name()?, device.max_mem_alloc_size()?);
        Ok(Driver { name, is_processor: is_processor(device), abilities, max_buffer_bytes, context, queue })
    }

    pub fn build(&self, source: &str, names: &[String]) -> Result<Vec<Function>, Error> {
        let options =
            if self.abilities.divides_floats_exactly { "-w -cl-fp32-correctly-rounded-divide-sqrt" } else { "-w" };
        let program = Program::create_and_build_from_source(&self.context, source, options)
            .map_err(|log| Error::Compiler { log })?;
        names.iter().map(|name| Ok(Function::create(&program, name)?)).collect()
    }

    /// It holds zeros, and not what another client left on the device.
    pub fn buffer(&self, bytes: u64) -> Result<Buffer, Error> {
        let bytes = bytes.max(1) as usize;
        // SAFETY: no host memory is given, and OpenCL copies the pattern.
        let (buffer, fill) = unsafe {
            let mut buffer = Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes, null_mut())?;
            let fill = self.queue.enqueue_fill_buffer(&mut buffer, &[0], 0, bytes, &[])?;
            (buffer, fill)
        };
        complete(&fill).map(|()| buffer)
    }

    /// Moves the range's rows from or to `bytes`, where they lie without gaps.
    pub fn transfer(
        &self,
        buffer: &mut Buffer,
        range: StridedRange,
        bytes: &mut [u8],
        direction: Direction,
    ) -> Result<(), Error> {
        assert_eq!(StridedRange::bytes(&[range]), bytes.len() as u64);
        let (start, len, pitch) = (range.start as usize, range.len as usize, (range.len + range.padding) as usize);
        let (origin, zero, region) = ([start % pitch, start / pitch, 0], [0; 3], [len, range.count as usize, 1]);
        let (at, zero, region, host) = (origin.as_ptr(), zero.as_ptr(), region.as_ptr(), bytes.as_mut_ptr().cast());
        // SAFETY: the host side is exactly `bytes`, and OpenCL checks the device side.
        let done = unsafe {
            match (range.count, direction) {
                (1, Direction::ToDevice) => self.queue.enqueue_write_buffer(buffer, CL_BLOCKING, start, bytes, &[]),
                (1, Direction::FromDevice) => self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, start, bytes, &[]),
                (_, Direction::ToDevice) => self.queue.enqueue_write_buffer_rect(
                    buffer,
                    CL_BLOCKING,
                    at,
                    zero,
                    region,
                    pitch,
                    0,
                    len,
                    0,
                    host,
                    &[],
                ),
                (_, Direction::FromDevice) => self.queue.enqueue_read_buffer_rect(
                    buffer,
                    CL_BLOCKING,
                    at,
                    zero,
                    region,
                    pitch,
                    0,
                    len,
                    0,
                    host,
                    &[],
                ),
            }
        };
        complete(&done?)
    }

    /// `buffers` and `counters` are the arguments of a generated function, for a launch that has been checked. The
    /// caller must [`complete`] the command.
    pub fn enqueue(
        &self,
        function: &Function,
        buffers: [&Buffer; 3],
        counters: &[i64],
        items: [usize; 3],
        group: [usize; 3],
    ) -> Result<Event, Error> {
        // SAFETY: OpenCL copies the arguments and checks their sizes. The function stays within the buffers by proof.
        let command = unsafe {
            (0..).zip(buffers).try_for_each(|(at, buffer)| function.set_arg::<cl_mem>(at, &buffer.get()))?;
            (3..).zip(counters).try_for_each(|(at, counter)| function.set_arg(at, counter))?;
            self.queue.enqueue_nd_range_kernel(function.get(), 3, null(), items.as_ptr(), group.as_ptr(), &[])
        };
        Ok(command?)
    }
}
