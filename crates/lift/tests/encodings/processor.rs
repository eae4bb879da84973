//! Runs code on the real processor, from a whole machine state to the next.

use iced_x86::{Code, Encoder, Instruction, MemoryOperand, Register};
use outboard_contract::{Snapshot, registers};
use outboard_os::Mapping;
use std::cell::Cell;

/// Offsets in the mapping. The first page is rewritten for each body.
const JUMPED: u64 = 0;
const BODY: u64 = 0x20;
const ENTER: u64 = 0x1000;
const LEAVE: u64 = 0x1800;
const FAULTED: u64 = 0x1f00;
const FILE: u64 = 0x2000;
const FLAGS: u64 = 0x2f00;
const OWN_STACK: u64 = 0x2f08;
const END: u64 = 0x2f10;
const MEMORY: u64 = 0x3000;
pub const MEMORY_BYTES: usize = 1024;

thread_local! {
    /// Where a fault goes on, while a body runs.
    static RECOVERY: Cell<u64> = const { Cell::new(0) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    FellThrough,
    Jumped,
    Faulted,
}

pub struct Ran {
    pub machine: Snapshot,
    pub end: End,
    pub status_flags: u64,
}

pub struct Processor {
    mapping: Mapping,
    pub vector_bytes: usize,
}

pub fn encode(instructions: &[Instruction], address: u64) -> Option<Vec<u8>> {
    let mut encoder = Encoder::new(64);
    let place = |at: u64, instruction| Some(at + encoder.encode(instruction, at).ok()? as u64);
    instructions.iter().try_fold(address, place)?;
    Some(encoder.take_buffer())
}

extern "C" fn on_fault(signal: i32, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    // SAFETY: the kernel passes this thread's context. A fault outside a body happens again, and then kills.
    unsafe {
        match RECOVERY.get() {
            0 => _ = libc::signal(signal, libc::SIG_DFL),
            recovery => (*context).uc_mcontext.gregs[libc::REG_RIP as usize] = recovery as i64,
        }
    }
}

impl Processor {
    /// It lies in the low 2 GiB, so that every kind of address can reach its memory.
    pub fn new() -> Processor {
        let is_low = |mapping: &Mapping| mapping.address() < 1 << 31;
        let mapping = (16..128).find_map(|slot| Mapping::near(slot << 24, MEMORY as usize + 0x1000).filter(is_low));
        let vector_bytes = match () {
            _ if is_x86_feature_detected!("avx512f") => 64,
            _ if is_x86_feature_detected!("avx") => 32,
            _ => 16,
        };
        let mut processor = Processor { mapping: mapping.unwrap(), vector_bytes };
        let mut code = vec![0; FILE as usize];
        let parts = [(ENTER, processor.enter()), (LEAVE, processor.leave()), (FAULTED, processor.end(End::Faulted))];
        for (offset, instructions) in parts {
            let bytes = encode(&instructions, processor.at(offset)).unwrap();
            code[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
        }
        processor.mapping.seal_code(&code).unwrap();
        // SAFETY: the action is valid when zeroed, and Rust gives each thread an alternate signal stack.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_fault as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
        processor
    }

    fn at(&self, offset: u64) -> u64 {
        self.mapping.address() as u64 + offset
    }

    pub fn body(&self) -> u64 {
        self.at(BODY)
    }

    /// The one place outside itself that a body may jump to.
    pub fn jump_target(&self) -> u64 {
        self.at(JUMPED)
    }

    pub fn memory(&self) -> u64 {
        self.at(MEMORY)
    }

    fn cell(&self, offset: u64) -> MemoryOperand {
        MemoryOperand::with_base_displ(Register::RIP, self.at(offset) as i64)
    }

    /// Loads the register file, or stores it.
    fn transfer(&self, loads: bool) -> Vec<Instruction> {
        use Code::*;
        let (first, count, vector_moves) = match self.vector_bytes {
            64 => (Register::ZMM0, 32, [EVEX_Vmovups_zmm_k1z_zmmm512, EVEX_Vmovups_zmmm512_k1z_zmm]),
            32 => (Register::YMM0, 16, [VEX_Vmovups_ymm_ymmm256, VEX_Vmovups_ymmm256_ymm]),
            _ => (Register::XMM0, 16, [Movups_xmm_xmmm128, Movups_xmmm128_xmm]),
        };
        let general = (0..16).map(|n| (Register::RAX + n, [Mov_r64_rm64, Mov_rm64_r64]));
        let all = general.chain((0..count).map(|n| (first + n, vector_moves)));
        let each = all.map(|(register, [load, store])| {
            let cell = self.cell(FILE + crate::machines::offset_of(register) as u64);
            if loads { Instruction::with2(load, register, cell) } else { Instruction::with2(store, cell, register) }
        });
        each.map(Result::unwrap).collect()
    }

    fn enter(&self) -> Vec<Instruction> {
        let mut code: Vec<_> =
            (0..16).map(|n| Instruction::with1(Code::Push_r64, Register::RAX + n).unwrap()).collect();
        code.push(Instruction::with2(Code::Mov_rm64_r64, self.cell(OWN_STACK), Register::RSP).unwrap());
        code.extend(self.transfer(true));
        code.push(Instruction::with_branch(Code::Jmp_rel32_64, self.body()).unwrap());
        code
    }

    fn leave(&self) -> Vec<Instruction> {
        let mut code = self.transfer(false);
        code.push(Instruction::with2(Code::Mov_r64_rm64, Register::RSP, self.cell(OWN_STACK)).unwrap());
        code.push(Instruction::with(Code::Pushfq));
        code.push(Instruction::with1(Code::Pop_rm64, self.cell(FLAGS)).unwrap());
        // The saved stack pointer is dropped into RAX.
        let restored = (0..16).rev().map(|n| if n == 4 { Register::RAX } else { Register::RAX + n });
        code.extend(restored.map(|register| Instruction::with1(Code::Pop_r64, register).unwrap()));
        code.extend((self.vector_bytes > 16).then(|| Instruction::with(Code::VEX_Vzeroupper)));
        code.push(Instruction::with(Code::Retnq));
        code
    }

    fn end(&self, end: End) -> Vec<Instruction> {
        vec![
            Instruction::with2(Code::Mov_rm8_imm8, self.cell(END), end as i32).unwrap(),
            Instruction::with_branch(Code::Jmp_rel32_64, self.at(LEAVE)).unwrap(),
        ]
    }

    pub fn install(&mut self, body: &[u8]) {
        let mut code = encode(&self.end(End::Jumped), self.jump_target()).unwrap();
        code.resize(BODY as usize, 0);
        code.extend(body);
        code.extend(encode(&self.end(End::FellThrough), self.at(code.len() as u64)).unwrap());
        self.mapping.seal_code(&code).unwrap();
    }

    /// Runs the body that was installed last.
    pub fn run(&mut self, before: &Snapshot) -> Ran {
        let mut machine = before.clone();
        let [file, memory, flags, end] = [FILE, MEMORY, FLAGS, END].map(|offset| self.at(offset) as *mut u8);
        RECOVERY.set(self.at(FAULTED));
        // SAFETY: the addresses are in the mapping's writable pages, and the code at `ENTER` keeps the C convention.
        let (status_flags, end) = unsafe {
            file.copy_from(before.registers.as_ptr(), registers::BYTES);
            memory.copy_from(before.memory[0].1.as_ptr(), MEMORY_BYTES);
            std::mem::transmute::<u64, extern "C" fn()>(self.at(ENTER))();
            file.copy_to(machine.registers.as_mut_ptr(), registers::BYTES);
            memory.copy_to(machine.memory[0].1.as_mut_ptr(), MEMORY_BYTES);
            (flags.cast::<u64>().read(), end.read())
        };
        RECOVERY.set(0);
        Ran { machine, end: [End::FellThrough, End::Jumped, End::Faulted][usize::from(end)], status_flags }
    }
}

/// The base of this thread's FS segment.
pub fn thread_pointer() -> u64 {
    let pointer;
    // SAFETY: the ABI keeps the segment's own address in its first word.
    unsafe { std::arch::asm!("mov {}, fs:[0]", out(reg) pointer) };
    pointer
}
