/* Drives a multi handle of libcurl from a libuv loop. Private to this module. */
#pragma once

#include <curl/curl.h>
#include <uv.h>

struct curl_loop {
    CURLM *multi;
    uv_timer_t timer;
    void (*after_action)(struct curl_loop *loop); /* transfers may have ended */
};

/* Fills in `multi` and opens `timer`. The caller cleans up the first and closes the second. */
void curl_loop_open(struct curl_loop *loop, uv_loop_t *uv_loop);
