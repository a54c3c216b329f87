<?php

class ListNode
{
    public function __construct(public mixed $val = 0, public ?ListNode $next = null)
    {
    }
}
