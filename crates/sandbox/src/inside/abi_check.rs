//! Fails the build if a constant or a layout of `abi.rs` differs from `libc`'s on this target.

use std::ffi::c_void;
use std::mem::{offset_of, transmute};

use super::abi;

macro_rules! same_constants {
    ($($name:ident),* $(,)?) => {
        $(const _: () = assert!(abi::$name as i64 == libc::$name as i64);)*
    };
}

macro_rules! same_layout {
    ($ours:ty = $theirs:ty { $($our_field:ident = $their_field:ident),* $(,)? }) => {
        const _: () = {
            assert!(size_of::<$ours>() == size_of::<$theirs>() && align_of::<$ours>() == align_of::<$theirs>());
            $(
                assert!(offset_of!($ours, $our_field) == offset_of!($theirs, $their_field));
                assert!(field_size(|it: &$ours| &it.$our_field) == field_size(|it: &$theirs| &it.$their_field));
            )*
        };
    };
}

const fn field_size<T, Field>(_: fn(&T) -> &Field) -> usize {
    size_of::<Field>()
}

same_constants!(CLONE_VM, CLONE_VFORK, CLONE_THREAD);
same_constants!(CLONE_NEWNS, CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC, CLONE_NEWUSER, CLONE_NEWPID, CLONE_NEWNET);
same_constants!(PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER);
same_constants!(SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGCHLD, SIGXCPU);
same_constants!(SA_ONSTACK, SA_NODEFER, SA_RESETHAND);
same_constants!(STDERR_FILENO, F_OK, O_WRONLY, O_CLOEXEC, EINVAL);

same_layout!(abi::IoVec = libc::iovec { base = iov_base, length = iov_len });
same_layout!(abi::ControlHeader = libc::cmsghdr { length = cmsg_len, level = cmsg_level, kind = cmsg_type });
same_layout!(abi::FilterProgram = libc::sock_fprog { length = len, instructions = filter });
same_layout!(abi::SignalStack = libc::stack_t { base = ss_sp, flags = ss_flags, size = ss_size });
same_layout!(abi::SignalAction = libc::sigaction {
    handler = sa_sigaction,
    mask = sa_mask,
    flags = sa_flags,
    restorer = sa_restorer,
});
same_layout!(abi::MessageHeader = libc::msghdr {
    address = msg_name,
    address_length = msg_namelen,
    parts = msg_iov,
    part_count = msg_iovlen,
    control = msg_control,
    control_length = msg_controllen,
    flags = msg_flags,
});

const _: () = {
    assert!(abi::SYS_CLONE == libc::SYS_clone && abi::SYS_EXIT == libc::SYS_exit);
    assert!(abi::SYS_CLOSE_RANGE == libc::SYS_close_range);
    assert!(size_of::<u64>() == size_of::<libc::sock_filter>());
    // SAFETY: `CMSG_LEN` is arithmetic.
    assert!(unsafe { libc::CMSG_LEN(0) } as usize == size_of::<abi::ControlHeader>());
    // SAFETY: these two handles are integers that were cast to pointers, and point at nothing.
    let [default, next] = unsafe { transmute::<[*mut c_void; 2], [isize; 2]>([libc::RTLD_DEFAULT, libc::RTLD_NEXT]) };
    assert!(abi::RTLD_DEFAULT == default && abi::RTLD_NEXT == next);
};
