//! Reaches the `SSL_CTX` that librdkafka makes for a client and offers no access to.
//!
//! OpenSSL calls the constructor of every registered piece of "ex data" for each new context, on
//! the thread that makes it. A thread-local tells ours which client that is.

use std::cell::Cell;
use std::ffi::{c_int, c_long, c_void};
use std::ptr;
use std::sync::Once;

use foreign_types::ForeignTypeRef;
use openssl::x509::{X509Ref, X509VerifyResult};
use openssl_sys as ssl;

use crate::security::Versions;
use crate::trouble::Diagnosis;

thread_local! {
    static WANTED: Cell<Option<(Versions, *const Diagnosis)>> = const { Cell::new(None) };
}

unsafe extern "C" {
    fn SSL_CTX_set_cert_verify_callback(
        context: *mut ssl::SSL_CTX,
        callback: unsafe extern "C" fn(*mut ssl::X509_STORE_CTX, *mut c_void) -> c_int,
        argument: *mut c_void,
    );
    fn X509_STORE_CTX_get0_cert(store: *const ssl::X509_STORE_CTX) -> *mut ssl::X509;
    fn X509_STORE_CTX_get0_param(store: *mut ssl::X509_STORE_CTX) -> *mut ssl::X509_VERIFY_PARAM;
}

/// Runs `make`, sets up the TLS context that it creates, and says whether that worked.
///
/// # Safety
/// `diagnosis` must outlive what `make` returns.
pub(super) unsafe fn with_context<T>(
    versions: Versions,
    diagnosis: &Diagnosis,
    make: impl FnOnce() -> T,
) -> (T, bool) {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        ssl::init();
        // SAFETY: the constructor has the signature that OpenSSL asks for, and stores no data.
        unsafe { ssl::SSL_CTX_get_ex_new_index(0, ptr::null_mut(), Some(on_new), None, None) };
    });
    WANTED.set(Some((versions, diagnosis)));
    let made = make();
    (made, WANTED.take().is_none())
}

unsafe extern "C" fn on_new(
    context: *mut c_void,
    _: *mut c_void,
    _: *mut ssl::CRYPTO_EX_DATA,
    _: c_int,
    _: c_long,
    _: *mut c_void,
) {
    let Some((versions, diagnosis)) = WANTED.get() else {
        return;
    };
    let context = context.cast();
    // SAFETY: `context` is the context under construction, whose method is already set, and the
    // caller of `with_context` keeps `diagnosis` alive for as long as it.
    let set = unsafe {
        SSL_CTX_set_cert_verify_callback(context, verify, diagnosis.cast_mut().cast());
        ssl::SSL_CTX_set_min_proto_version(context, versions.lowest) == 1
            && ssl::SSL_CTX_set_max_proto_version(context, versions.highest) == 1
    };
    if set {
        WANTED.set(None);
    }
}

/// OpenSSL's own check of a broker's chain, with the reason kept when it fails.
unsafe extern "C" fn verify(store: *mut ssl::X509_STORE_CTX, diagnosis: *mut c_void) -> c_int {
    // SAFETY: OpenSSL passes a store that is ready to verify, and the pointer from `on_new`.
    unsafe {
        // Java trusts whatever is in the trust store, be it a root, an intermediate or a leaf.
        let parameters = X509_STORE_CTX_get0_param(store);
        ssl::X509_VERIFY_PARAM_set_flags(parameters, ssl::X509_V_FLAG_PARTIAL_CHAIN);
        // Java falls back on the CN when there is no DNS name. OpenSSL 4 does so only if asked.
        if !has_dns_name(X509Ref::from_ptr(X509_STORE_CTX_get0_cert(store))) {
            let flags = ssl::X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT;
            ssl::X509_VERIFY_PARAM_set_hostflags(parameters, flags);
        }
        if ssl::X509_verify_cert(store) == 1 {
            return 1;
        }
        let code = ssl::X509_STORE_CTX_get_error(store);
        let reason = X509VerifyResult::from_raw(code).error_string();
        (*diagnosis.cast::<Diagnosis>()).refused_certificate(code, reason);
    }
    0
}

fn has_dns_name(certificate: &X509Ref) -> bool {
    let mut names = certificate.subject_alt_names().into_iter().flatten();
    names.any(|name| name.dnsname().is_some())
}
