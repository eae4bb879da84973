//! Runs a seccomp filter, which is classic BPF, on a system call whose arguments are only partly known.

use libc::*;

/// A filter that branches on unknown values for longer than this is not judged. A judgement: fifty times the
/// longest filter that the kernel takes.
const MAX_STEPS: usize = 200_000;

/// `None` stands for any value.
#[derive(Clone, Copy, Default)]
struct State {
    at: usize,
    accumulator: Option<u32>,
    index: Option<u32>,
    memory: [Option<u32>; BPF_MEMWORDS as usize],
}

/// Whether every verdict that the filter may give on these words of `struct seccomp_data` is fine.
pub(crate) fn always(filter: &[sock_filter], words: &[Option<u32>; 16], is_fine: impl Fn(u32) -> bool) -> bool {
    let mut paths = vec![State::default()];
    for _ in 0..MAX_STEPS {
        let Some(state) = paths.pop() else { return true };
        match step(filter, words, state, &mut paths) {
            Some(None) => {}
            Some(Some(verdict)) if is_fine(verdict) => {}
            _ => return false,
        }
    }
    false
}

/// Gives a verdict, or adds the next states to `paths`. The outer `None` means that the result cannot be told.
fn step(
    filter: &[sock_filter],
    words: &[Option<u32>; 16],
    mut state: State,
    paths: &mut Vec<State>,
) -> Option<Option<u32>> {
    const TAX: u32 = 0;
    const FROM_ACCUMULATOR: u32 = 0x10;
    let sock_filter { code, jt, jf, k } = *filter.get(state.at)?;
    let code = u32::from(code);
    let operand = if code & BPF_X != 0 { state.index } else { Some(k) };
    let operands = state.accumulator.zip(operand);
    let load = || match code & 0xe0 {
        BPF_IMM => Some(Some(k)),
        BPF_ABS => words.get(k as usize / 4).copied(),
        BPF_MEM => state.memory.get(k as usize).copied(),
        BPF_LEN => Some(Some(size_of::<seccomp_data>() as u32)),
        _ => None,
    };
    state.at += 1;
    match code & 7 {
        BPF_LD => state.accumulator = load()?,
        BPF_LDX => state.index = load()?,
        BPF_ST => *state.memory.get_mut(k as usize)? = state.accumulator,
        BPF_STX => *state.memory.get_mut(k as usize)? = state.index,
        BPF_MISC if code & 0xf8 == TAX => state.index = state.accumulator,
        BPF_MISC => state.accumulator = state.index,
        BPF_RET if code & FROM_ACCUMULATOR != 0 => return state.accumulator.map(Some),
        BPF_RET => return Some(Some(k)),
        // Dividing by zero kills.
        BPF_ALU if code & 0xf0 == BPF_DIV && operand.is_none_or(|divisor| divisor == 0) => return None,
        BPF_ALU if code & 0xf0 == BPF_AND && operand == Some(0) => state.accumulator = Some(0),
        BPF_ALU => state.accumulator = operands.and_then(|(a, b)| compute(code & 0xf0, a, b)),
        _ if code & 0xf0 == BPF_JA => state.at += k as usize,
        _ => {
            let is_taken = operands.and_then(|(a, b)| compare(code & 0xf0, a, b));
            if is_taken.is_none() {
                paths.push(State { at: state.at + usize::from(jt), ..state });
            }
            state.at += usize::from(if is_taken == Some(true) { jt } else { jf });
        }
    }
    paths.push(state);
    Some(None)
}

fn compute(operation: u32, a: u32, b: u32) -> Option<u32> {
    match operation {
        BPF_ADD => Some(a.wrapping_add(b)),
        BPF_SUB => Some(a.wrapping_sub(b)),
        BPF_MUL => Some(a.wrapping_mul(b)),
        BPF_DIV => a.checked_div(b),
        BPF_OR => Some(a | b),
        BPF_AND => Some(a & b),
        BPF_XOR => Some(a ^ b),
        BPF_LSH => a.checked_shl(b),
        BPF_RSH => a.checked_shr(b),
        BPF_NEG => Some(a.wrapping_neg()),
        _ => None,
    }
}

fn compare(operation: u32, a: u32, b: u32) -> Option<bool> {
    match operation {
        BPF_JEQ => Some(a == b),
        BPF_JGT => Some(a > b),
        BPF_JGE => Some(a >= b),
        BPF_JSET => Some(a & b != 0),
        _ => None,
    }
}
