//! One call of a hooked function, held so that it can be done later.

use crate::abi::{Registers, invoke};
use crate::hooks::Hooked;
use crate::opencv::mat::{Held, Mat, Wrapped, Wrapper};
use crate::opencv::pool;
use outboard_contract::{Argument, Buffer, Call, Footprint, Image, MAX_VALUES_BYTES, Numbering, Parameter, Values};
use std::cell::Cell;
use xxhash_rust::xxh3::Xxh3;

const SCALAR: Image = Image { rows: 4, cols: 1, kind: 6, pitch: 8, margins: [0; 4], is_part: false };

thread_local! {
    static LIBRARY_ERRNO: Cell<Option<i32>> = const { Cell::new(None) };
}

/// The last `errno` that a replayed call has set on this thread, since this was last asked.
pub fn take_errno() -> Option<i32> {
    LIBRARY_ERRNO.take()
}

pub struct Invocation {
    pub hook: &'static Hooked,
    /// An output that has no pixels yet is `Nothing`.
    pub call: Call,
    /// By argument, for buffers.
    pub mats: Vec<Option<Held>>,
    /// The program's outputs, by their arguments. They are valid only until the hook returns.
    outputs: Vec<(usize, Wrapper)>,
    /// The bytes that were read as values.
    pub peeked: Vec<Footprint>,
    /// Whether the matrices are the agent's own.
    is_own: bool,
}

/// Runs the originals in order, and gives what the last returns. `None` if that throws.
///
/// # Safety
/// As for [`Invocation::replay`].
pub unsafe fn replay_all(calls: &[Invocation]) -> Option<[u64; 2]> {
    // SAFETY: the caller's promise.
    calls.iter().map(|call| unsafe { call.replay() }).fold(None, |_, result| result)
}

/// # Safety
/// The matrix's pixels can be read.
pub unsafe fn hash(mat: &Mat) -> u64 {
    let mut hasher = Xxh3::new();
    // SAFETY: the caller's promise.
    unsafe { mat.rows() }.for_each(|row| hasher.update(row));
    hasher.digest()
}

impl Invocation {
    /// # Safety
    /// `raw` are the arguments of a call that the program is making.
    pub unsafe fn read(hook: &'static Hooked, site: u64, raw: &[u64]) -> Invocation {
        let call = Call { function: hook.function, site, arguments: Vec::new() };
        let mut invocation = Invocation {
            hook,
            call,
            mats: raw.iter().map(|_| None).collect(),
            outputs: Vec::new(),
            peeked: Vec::new(),
            is_own: false,
        };
        for (at, (parameter, bits)) in hook.parameters.iter().zip(raw.iter().copied()).enumerate() {
            // SAFETY: the catalogue says that the argument is a reference to this type.
            let argument = unsafe {
                match parameter {
                    Parameter::Bool => Argument::Bits(bits & 0xff),
                    Parameter::Int | Parameter::Float => Argument::Bits(bits & 0xffff_ffff),
                    Parameter::Long | Parameter::Double | Parameter::Pair | Parameter::Pointer => Argument::Bits(bits),
                    Parameter::Scalar => invocation.input(at, Wrapped::Fixed(SCALAR, bits as usize)),
                    Parameter::Mat => invocation.input(at, Wrapped::Mat(&*(bits as *const Mat))),
                    Parameter::Input => invocation.input(at, (*(bits as *const Wrapper)).open()),
                    Parameter::Output => {
                        invocation.outputs.push((at, *(bits as *const Wrapper)));
                        invocation.output(at, &*(bits as *const Wrapper))
                    }
                }
            };
            invocation.call.arguments.push(argument);
        }
        invocation
    }

    /// A call on the agent's own matrices. `mats` gives each buffer by its number.
    pub fn planned<'m>(hook: &'static Hooked, planned: &Call, mats: impl Fn(u64) -> &'m Mat) -> Invocation {
        let mut call = planned.clone();
        let hold = |argument: &mut Argument| {
            let Argument::Buffer(buffer) = argument else { return None };
            let mat = mats(buffer.at);
            buffer.at = mat.data as u64;
            Some(Held::new(mat))
        };
        let mats = call.arguments.iter_mut().map(hold).collect();
        Invocation { hook, call, mats, outputs: Vec::new(), peeked: Vec::new(), is_own: true }
    }

    unsafe fn input(&mut self, at: usize, wrapped: Wrapped) -> Argument {
        let (image, mat) = match wrapped {
            Wrapped::Nothing => return Argument::Nothing,
            Wrapped::Mat(mat) if mat.is_empty() => return Argument::Nothing,
            Wrapped::Mat(mat) => (mat.image(), mat.image().map(|_| Held::new(mat))),
            Wrapped::Fixed(image, data) => (
                Some(image).filter(|image| image.rows * image.pitch <= MAX_VALUES_BYTES),
                Some(Held::over(&image, data)),
            ),
            Wrapped::Other => (None, None),
        };
        let Some((image, mat)) = image.zip(mat) else { return Argument::Other };
        let buffer = Buffer::input(image, mat.data as u64);
        // A filter would read around a small submatrix too.
        if image.rows * image.row_bytes() <= MAX_VALUES_BYTES && image.margins == [0; 4] && !image.is_part {
            if !mat.is_safe(false) {
                return Argument::Other;
            }
            self.peeked.push(buffer.footprint());
            // SAFETY: the program passes these pixels to be read.
            let bytes = unsafe { mat.rows() }.flatten().copied().collect();
            return Argument::Values(Values { image: image.dense(), bytes });
        }
        self.mats[at] = Some(mat);
        Argument::Buffer(buffer)
    }

    unsafe fn output(&mut self, at: usize, wrapper: &Wrapper) -> Argument {
        // SAFETY: the wrapper is the program's argument.
        let Wrapped::Mat(mat) = (unsafe { wrapper.open() }) else { return Argument::Other };
        self.mats[at] = mat.image().map(|_| Held::new(mat));
        match mat.image() {
            Some(image) => Argument::Buffer(Buffer {
                is_output: true,
                is_fixed: wrapper.fixes_type(),
                ..Buffer::input(image, mat.data as u64)
            }),
            None if mat.is_empty() => Argument::Nothing,
            None => Argument::Other,
        }
    }

    /// Looks at the outputs again, and says for each argument whether it has been allocated since.
    ///
    /// # Safety
    /// The hook has not returned.
    pub unsafe fn refresh_outputs(&mut self) -> Vec<bool> {
        let mut fresh = vec![false; self.mats.len()];
        for (at, wrapper) in self.outputs.clone() {
            // SAFETY: the caller's promise.
            let now = unsafe { self.output(at, &wrapper) };
            fresh[at] = std::mem::replace(&mut self.call.arguments[at], now) != self.call.arguments[at];
        }
        fresh
    }

    /// Whether the pixels stay where they are, unnoticed, for as long as they are held.
    pub fn can_be_kept(&self) -> bool {
        self.is_own || self.mats.iter().flatten().all(|mat| mat.is_standard())
    }

    /// Whether the agent may work on all the pixels. Those in `checked` have been found so.
    pub fn is_safe(&self, checked: &Numbering) -> bool {
        let is_safe = |(argument, mat): (&Argument, &Option<Held>)| {
            let (Argument::Buffer(buffer), Some(mat)) = (argument, mat) else { return true };
            let covers = |other: &Buffer| other.is_same_view(buffer) && (other.is_output || !buffer.is_output);
            checked.uses().any(covers) || mat.is_safe(buffer.is_output)
        };
        self.is_own || self.call.arguments.iter().zip(&self.mats).all(is_safe)
    }

    /// Whether this is the planned call but for where its buffers are. The same inputs then give the same shapes.
    pub fn resembles(&self, planned: &Call) -> bool {
        let same = |(at, (own, planned)): (usize, (&Argument, &Argument))| match (
            own,
            planned,
            self.outputs.iter().find(|output| output.0 == at),
        ) {
            (Argument::Other, ..) => false,
            (_, Argument::Buffer(planned), Some((_, wrapper))) => {
                // SAFETY: the wrapper is the program's argument.
                let Wrapped::Mat(mat) = (unsafe { wrapper.open() }) else { return false };
                let may_take =
                    wrapper.is_free() || mat.fits(&planned.image) || mat.is_empty() && mat.kind() == planned.image.kind;
                may_take && wrapper.fixes_type() == planned.is_fixed
            }
            (Argument::Buffer(own), Argument::Buffer(planned), None) => own.is_like(planned),
            _ => own == planned || *planned == Argument::Other,
        };
        (self.call.function, self.call.site) == (planned.function, planned.site)
            && self.call.arguments.iter().zip(&planned.arguments).enumerate().all(same)
    }

    /// The call as it would be once its outputs fit the planned ones. New pixels get addresses that nothing has.
    pub fn as_created(&self, planned: &Call, unused: u64) -> Call {
        let mut call = self.call.clone();
        for (at, _) in &self.outputs {
            if let Argument::Buffer(wanted) = planned.arguments[*at]
                && !self.mats[*at].as_ref().is_some_and(|mat| mat.fits(&wanted.image))
            {
                call.arguments[*at] = Argument::Buffer(Buffer {
                    image: wanted.image.dense(),
                    at: unused + ((*at as u64) << 44),
                    ..wanted
                });
            }
        }
        call
    }

    /// Allocates the outputs as the function would. If that fails, those that came before may have been allocated.
    ///
    /// # Safety
    /// The hook has not returned, and the call resembles `planned`.
    pub unsafe fn create_outputs(&mut self, planned: &Call) -> bool {
        let create = |(at, wrapper): &(usize, Wrapper)| match (&planned.arguments[*at], self.mats[*at].take()) {
            (Argument::Buffer(wanted), held) if held.as_ref().is_none_or(|mat| !mat.fits(&wanted.image)) => {
                drop(held);
                // SAFETY: the caller's promise.
                unsafe { pool::create(wrapper, &wanted.image) }
            }
            _ => true,
        };
        let created = self.outputs.iter().all(create);
        // SAFETY: the caller's promise.
        unsafe { self.refresh_outputs() };
        created
    }

    /// From now on the call refers to nothing on the program's stack.
    pub fn detached(self) -> Invocation {
        Invocation { outputs: Vec::new(), ..self }
    }

    /// Runs the original on the held matrices. `None` if it throws.
    ///
    /// # Safety
    /// The outputs have been created, and pointers among the arguments are valid.
    pub unsafe fn replay(&self) -> Option<[u64; 2]> {
        let header = |(argument, mat): (&Argument, &Option<Held>)| match (argument, mat) {
            (_, Some(mat)) => Some(Held::new(mat)),
            (Argument::Values(values), _) => Some(Held::over(&values.image, values.bytes.as_ptr() as usize)),
            _ => None,
        };
        let mut headers: Vec<Option<Held>> = self.call.arguments.iter().zip(&self.mats).map(header).collect();
        let wrap = |(argument, header): (&Argument, &mut Option<Held>)| match (argument, header) {
            (Argument::Buffer(buffer), Some(header)) if buffer.is_output && !buffer.is_fixed => header.as_output(),
            (argument, Some(header)) => {
                Wrapper::around(header, matches!(argument, Argument::Buffer(buffer) if buffer.is_fixed))
            }
            _ => Wrapper::default(),
        };
        let wrappers: Vec<Wrapper> = self.call.arguments.iter().zip(&mut headers).map(wrap).collect();
        let raw = |(at, parameter): (usize, &Parameter)| match (&self.call.arguments[at], parameter) {
            (Argument::Bits(bits), _) => *bits,
            (Argument::Values(values), Parameter::Scalar) => values.bytes.as_ptr() as u64,
            (_, Parameter::Mat) => wrappers[at].object as u64,
            _ => (&raw const wrappers[at]) as u64,
        };
        let raw: Vec<u64> = self.hook.parameters.iter().enumerate().map(raw).collect();
        // SAFETY: the caller's promise. The headers and wrappers outlive the call.
        unsafe {
            let errno = libc::__errno_location();
            *errno = 0;
            let result = invoke(self.hook.original, Registers::new(&self.hook.parameters, &raw));
            LIBRARY_ERRNO.set(Some(*errno).filter(|errno| *errno != 0).or(LIBRARY_ERRNO.get()));
            result
        }
    }
}
