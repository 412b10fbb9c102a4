//! Built for its symbols: each kind of type, constant and path that stable Rust can put in one.
use std::collections::BTreeMap;
use std::fmt::Debug;

/// The library's own is newer than Debian 12's compiler.
fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

#[inline(never)]
fn shape<T: ?Sized>() -> &'static str {
    black_box(std::any::type_name::<T>())
}

struct Constants<const N: usize, const I: i64, const B: bool, const C: char>;

trait Größe {
    fn 大小(&self) -> usize {
        black_box(1)
    }
}

impl<T> Größe for [T; 2] {}

fn main() {
    shape::<(u8,)>();
    shape::<((), i128, f32, &mut [char], *const str, *mut [bool; 3])>();
    shape::<for<'a, 'b> fn(&'a u16, &'b isize) -> &'a u16>();
    shape::<unsafe extern "C" fn(i32, ...) -> !>();
    shape::<extern "sysv64" fn()>();
    shape::<dyn Iterator<Item = u64> + Send>();
    shape::<dyn for<'a> Fn(&'a dyn Debug) -> f64>();
    shape::<Constants<7, -9, true, 'x'>>();
    shape::<Constants<0, 0, false, '\n'>>();
    let map: BTreeMap<_, _> = std::env::args().map(|a| (a, [1, 2].大小())).collect();
    let thread = std::thread::spawn(move || println!("{map:?}"));
    thread.join().unwrap();
}
