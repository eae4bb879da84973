//! Catalogue files, and the kernels and reasons that they give for calls. No library is loaded.

use outboard_catalog::{Catalogue, CatalogueError, Entry, EntryProblem, KernelError};
use outboard_contract::{Argument, Buffer, Call, Image};
use outboard_reason::CatalogReason;

fn entry(arguments: &str, kernel: &str) -> Result<Entry, CatalogueError> {
    let function = format!("name = 'f'\narguments = '{arguments}'\nkernel = '''{kernel}'''");
    let mut catalogue = Catalogue::default();
    catalogue.add(&format!("version = 1\nlibraries = ['libf.so']\n[[functions]]\n{function}"))?;
    Ok(catalogue.entries.remove(0))
}

/// From one square image of bytes, in buffer 0, to another.
fn call(side: usize, output_buffer: u64) -> Call {
    let image = Image { rows: side, cols: side, kind: 0, pitch: side, margins: [0; 4], is_part: false };
    let buffer = |at, is_output| Argument::Buffer(Buffer { image, at, is_output, is_fixed: false, reach: [0; 4] });
    Call { function: 0, site: 0, arguments: vec![buffer(0, false), buffer(output_buffer, true)] }
}

fn reason(template: &str, call: &Call) -> Option<CatalogReason> {
    entry("input src, output dst", template).unwrap().instance(call, None).err()
}

#[test]
fn every_built_in_kernel_is_well_formed() {
    let entries = Catalogue::built_in().entries;
    assert!(entries.iter().any(|entry| entry.kernel.is_some()));
    for entry in entries {
        let checked = entry.kernel.as_ref().map(|source| entry.check_kernel(source)).transpose();
        checked.unwrap_or_else(|error| panic!("{}: {error}", entry.name));
    }
}

#[test]
fn a_template_may_declare_a_temporary_anywhere() {
    let template = "dst[0, 0] = src[0, 0]\ntemp t: i8[{{ src.cols }}]\nt[1] = 7i8";
    let instance = entry("input src, output dst", template).unwrap().instance(&call(32, 1), None).ok().unwrap();
    let expected = "outboard 1 kernel call { in src: i8[32, 32] out dst: i8[32, 32] temp t: i8[32] \
                    dst[0, 0] = src[0, 0] t[1] = 7i8 }";
    assert_eq!(instance.kernel, outboard_ir::parse(expected).unwrap());
}

#[test]
fn a_declined_call_gets_the_reason_that_is_true_of_it() {
    let (mirror, usual) = ("for x in 32 { dst[0, x] = src[0, 31 - x] }", call(32, 1));
    assert_eq!(reason(mirror, &usual), None);
    assert_eq!(reason(mirror, &call(32, 0)), Some(CatalogReason::CallInPlace));
    assert_eq!(reason(mirror, &call(31, 1)), Some(CatalogReason::ImagesTooSmall));
    let needs = reason("{{ need(src.depth == '32F', 'depth', src.depth) }}", &usual);
    assert_eq!(needs, Some(CatalogReason::NoKernelForArguments { what: "depth 8U".into() }));
    assert_eq!(reason("{{ absent }}", &usual).unwrap().to_string(), "its template fails at line 1: undefined value");
    assert!(matches!(reason("dst[0] = 1i8", &usual), Some(CatalogReason::TemplateOutputInvalid { .. })));
    let floats = reason("outboard 1 kernel k { in src: f32[1, 1] }", &usual);
    assert_eq!(floats, Some(CatalogReason::KernelImageMismatch { array: "src".into() }));
}

#[test]
fn a_mistake_in_an_entry_names_its_line() {
    for (arguments, kernel, line, problem) in [
        ("int", "", 5, EntryProblem::NotADeclaration("int".into())),
        ("int n, long n", "", 5, EntryProblem::ArgumentName("n".into())),
        ("float n", "outboard 1 kernel k { size n }", 6, KernelError::UnboundSize("n".into()).into()),
        ("int a", "outboard 1 kernel k { in a: i8[1] }", 6, KernelError::UnboundArray("a".into()).into()),
    ] {
        let Err(CatalogueError::Entry(found)) = entry(arguments, kernel) else { panic!("{arguments} is accepted") };
        assert_eq!((found.line, found.problem), (line, problem));
    }
}
