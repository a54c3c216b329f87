//! What every [`Store`] must do.

use super::{Backlog, Finish, Record, Store};

pub fn record(token: &str, rank: i64) -> Record {
    let (owner, caller, request) = (Some("key".into()), "key".into(), format!("request {token}").into());
    Record { token: token.into(), owner, caller, created_at: 1, rank, request, claims: 0, lease_until: 0, finish: None }
}

/// `one` and `other` are two servers' views of an empty store.
pub async fn check(one: &dyn Store, other: &dyn Store) {
    let stranger = Record { owner: None, caller: "address".into(), ..record("c", 2) };
    assert!(one.add(vec![record("a", 2), record("b", 1), stranger.clone()]).await.unwrap());
    assert!(one.add(vec![record("new", 0), record("a", 0)]).await.is_err());
    assert_eq!(other.get("new", 0).await.unwrap(), None, "adding is all or nothing");
    assert_eq!(other.get("c", 0).await.unwrap(), Some(stranger));
    assert_eq!(other.backlog("key").await.unwrap(), Backlog { of_caller: 2, of_all: 3 });
    assert_eq!(other.tokens("key", 0, 1, 0).await.unwrap(), (vec!["b".into()], 2));
    assert_eq!(other.tokens("key", 1, 5, 0).await.unwrap(), (vec!["a".into()], 2));

    let claim = async |store: &dyn Store, holder, now| {
        store.claim(holder, now, now + 10).await.unwrap().map(|record| (record.token, record.claims))
    };
    for token in ["b", "a", "c"] {
        assert_eq!(claim(one, "one", 10).await, Some((token.into(), 1)));
    }
    assert_eq!(claim(other, "other", 19).await, None);
    assert!(one.renew("b", "one", 40).await.unwrap());
    assert_eq!(claim(other, "other", 20).await, Some(("a".into(), 2)), "a lapsed lease is taken over");

    let finish = Finish { at: 21, result: "result".into(), keep_until: 100 };
    assert!(!one.renew("a", "one", 40).await.unwrap());
    assert!(!one.finish("a", "one", finish.clone()).await.unwrap());
    assert!(other.finish("a", "other", finish.clone()).await.unwrap());
    assert!(!other.finish("a", "other", finish.clone()).await.unwrap());
    assert_eq!(one.get("a", 99).await.unwrap().unwrap().finish, Some(finish.clone()));

    one.reopen("a", 20, 0).await.unwrap();
    assert_eq!(claim(other, "other", 0).await, None, "it did not finish then");
    tokio::try_join!(one.reopen("a", 21, 0), other.reopen("a", 21, 0)).unwrap();
    assert_eq!(one.get("a", 100).await.unwrap().unwrap().finish, None);
    assert_eq!(claim(other, "other", 0).await, Some(("a".into(), 1)));
    assert!(other.finish("a", "other", finish).await.unwrap());
    assert_eq!(one.backlog("key").await.unwrap(), Backlog { of_caller: 1, of_all: 2 });

    assert_eq!(one.get("a", 100).await.unwrap(), None);
    assert_eq!(one.tokens("key", 0, 5, 100).await.unwrap(), (vec!["b".into()], 1));
    assert!(!one.purge(100).await.unwrap());
    assert_eq!(one.get("a", 0).await.unwrap(), None);
    assert!(one.get("b", i64::MAX).await.unwrap().is_some(), "an unfinished record never expires");
}
