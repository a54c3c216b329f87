;; After `future` or `pmap`, idle threads would keep a finished program alive for a minute.
(doseq [^java.util.concurrent.ThreadPoolExecutor pool [clojure.lang.Agent/soloExecutor clojure.lang.Agent/pooledExecutor]]
  (.setKeepAliveTime pool 50 java.util.concurrent.TimeUnit/MILLISECONDS)
  (.allowCoreThreadTimeOut pool true))
