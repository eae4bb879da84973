//! Takes the place of the back end inside a `VideoCapture` or `VideoWriter`. Every method of those goes through it,
//! however the program reaches them.

use crate::abi::{Registers, invoke, invoke_with};
use crate::opencv::mat::opencv;
use crate::uninterrupted::uninterrupted;
use outboard_agent_process::memory;
use outboard_agent_process::system::keeping_errno;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::AtomicI32;

/// Where the `shared_ptr` to the back end is in both classes.
const BACK_END: usize = 24;
const FFMPEG: u32 = 1900;
pub const GET: usize = 2;
pub const SET: usize = 3;

/// The library's own back end, and one reference to it.
pub struct Real {
    object: usize,
    control: usize,
}

/// A method's arguments after `this`.
#[repr(C)]
pub struct Method {
    this: usize,
    pub integers: [u64; 2],
    pub float: f64,
}

pub enum Answer {
    /// The real back end is idle, and does this call itself.
    Forward,
    Return(u64),
}

pub trait BackEnd: Send + Sync {
    fn real(&self) -> &Real;
    /// `slot` is the method's place in the table of virtual functions. A float result goes in `method`.
    fn answer(&self, slot: usize, method: &mut Method) -> Answer;
    fn close(&self);
}

/// Both the object and the control block of a `shared_ptr`, as libstdc++ lays them out.
#[repr(C)]
struct Proxy {
    methods: &'static [unsafe extern "C" fn(); 8],
    control: &'static [extern "C" fn(usize) -> usize; 5],
    counts: [AtomicI32; 2],
    back_end: Option<std::sync::Arc<dyn BackEnd>>,
}

pub fn word(address: usize) -> Option<usize> {
    Some(usize::from_le_bytes(memory::copy(address, 8).try_into().ok()?))
}

fn text(address: usize) -> Vec<u8> {
    memory::copy(address, 4096).into_iter().take_while(|byte| *byte != 0).collect()
}

impl Real {
    /// The back end of the capture or writer at `owner`, if it is FFmpeg's and nothing else shares it.
    pub fn of(owner: usize) -> Option<Real> {
        let real = Real { object: word(owner + BACK_END)?, control: word(owner + BACK_END + 8)? };
        let is_sole =
            word(real.control.checked_add(8)?)? == 1 << 32 | 1 && word(real.object)? != (&raw const METHODS) as usize;
        (is_sole && opencv()?.knows_ffmpeg).then_some(real)
    }

    pub fn address(&self, slot: usize) -> u64 {
        // SAFETY: the object is alive, and starts with its table of virtual functions.
        unsafe { *(*(self.object as *const *const u64)).add(slot) }
    }

    /// # Safety
    /// The arguments suit the method, and no other thread is in the back end.
    pub unsafe fn call(&self, slot: usize, arguments: &[u64]) -> Option<[u64; 2]> {
        // SAFETY: the caller's promise.
        unsafe { invoke_with(self.address(slot), &[&[self.object as u64], arguments].concat()) }
    }

    /// # Safety
    /// No other thread is in the back end.
    pub unsafe fn property(&self, slot: usize, property: u64, value: f64) -> [u64; 2] {
        use outboard_contract::Parameter::{Double, Long};
        let registers = Registers::new(&[Long, Long, Double], &[self.object as u64, property, value.to_bits()]);
        // SAFETY: the caller's promise. The getter ignores the value.
        unsafe { invoke(self.address(slot), registers) }.unwrap_or_default()
    }

    /// The address of a field in the state of FFmpeg's back end.
    pub fn field(&self, offset: usize) -> Option<usize> {
        word(self.object + 8)?.checked_add(offset)
    }

    /// The name of the container, if the back end is FFmpeg's and works on a regular file. `domain` is the slot that
    /// tells the back end's kind, and `context` the place of the `AVFormatContext` in its state.
    pub fn container(&self, domain: usize, context: usize) -> Option<Vec<u8>> {
        const FORMATS: [usize; 2] = [8, 16];
        const URL: usize = 56;
        // SAFETY: the method takes no argument.
        (unsafe { self.call(domain, &[]) }?[0] as u32 == FFMPEG).then_some(())?;
        let context = word(self.field(context)?)?;
        let (url, format) =
            (text(word(context.checked_add(URL)?)?), FORMATS.iter().find_map(|at| word(word(context + at)?))?);
        let path = std::path::Path::new(std::ffi::OsStr::from_bytes(&url));
        (path.is_file() && !path.starts_with("/dev") && !path.starts_with("/proc")).then(|| text(format))
    }
}

/// # Safety
/// `owner` is the capture or writer that the program is calling, and `back_end` holds what it had.
pub unsafe fn install(owner: usize, back_end: std::sync::Arc<dyn BackEnd>) {
    let proxy = Box::into_raw(Box::new(Proxy {
        methods: &METHODS,
        control: &CONTROL,
        counts: [1.into(), 1.into()],
        back_end: Some(back_end),
    }));
    // SAFETY: the caller's promise.
    unsafe { ((owner + BACK_END) as *mut [usize; 2]).write([proxy as usize, proxy as usize + 8]) };
}

extern "C" fn nothing(_: usize) -> usize {
    0
}

/// Gives the real control block, or zero. The proxy's few bytes stay, since a weak reference may still count in them.
extern "C" fn dispose(control: usize) -> usize {
    // SAFETY: the control block is inside a proxy, whose last user is calling.
    let back_end = unsafe { (*((control - 8) as *mut Proxy)).back_end.take() };
    let Some(back_end) = back_end else { return 0 };
    let control = back_end.real().control;
    keeping_errno(|| {
        uninterrupted(move || back_end.close());
        None
    });
    control
}

/// Then does what the last `shared_ptr` does with the real control block, with no Rust frame for an unwinder to meet.
#[unsafe(naked)]
extern "C" fn dispose_and_forward(control: usize) -> usize {
    std::arch::naked_asm!(
        ".cfi_startproc", "endbr64", "push rax", ".cfi_def_cfa_offset 16",
        "call {dispose}", "test rax, rax; jz 2f",
        "mov [rsp], rax; mov rdi, rax; mov rax, [rdi]; call [rax + 16]",
        "mov rdi, [rsp]; mov rax, [rdi]; call [rax + 24]",
        "2: pop rax", ".cfi_def_cfa_offset 8", "ret", ".cfi_endproc",
        dispose = sym dispose,
    )
}

static CONTROL: [extern "C" fn(usize) -> usize; 5] = [nothing, nothing, dispose_and_forward, nothing, nothing];

/// Gives the function to go on to, or zero with the result in place of the first argument.
extern "C" fn dispatch(method: &mut Method, slot: usize) -> u64 {
    // SAFETY: only a proxy has this table of methods.
    let Some(back_end) = (unsafe { &(*(method.this as *const Proxy)).back_end }) else { return 0 };
    let mut answer = Answer::Forward;
    keeping_errno(|| {
        answer = uninterrupted(|| back_end.answer(slot, method));
        None
    });
    let (this, function) = match answer {
        Answer::Forward => (back_end.real().object, back_end.real().address(slot)),
        Answer::Return(result) => (result as usize, 0),
    };
    method.this = this;
    function
}

/// A forwarded call is a jump, so its exceptions pass through no frame of ours.
#[unsafe(naked)]
unsafe extern "C" fn method<const SLOT: usize>() {
    std::arch::naked_asm!(
        ".cfi_startproc", "endbr64", "sub rsp, 40", ".cfi_def_cfa_offset 48",
        "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx; movq qword ptr [rsp + 24], xmm0",
        "mov rdi, rsp; mov esi, {slot}; call {dispatch}",
        "mov rdi, [rsp]; mov rsi, [rsp + 8]; mov rdx, [rsp + 16]; movq xmm0, qword ptr [rsp + 24]; add rsp, 40",
        ".cfi_def_cfa_offset 8",
        "test rax, rax; jz 2f; jmp rax",
        "2: mov rax, rdi; ret", ".cfi_endproc",
        slot = const SLOT,
        dispatch = sym dispatch,
    )
}

static METHODS: [unsafe extern "C" fn(); 8] =
    [method::<0>, method::<1>, method::<2>, method::<3>, method::<4>, method::<5>, method::<6>, method::<7>];
